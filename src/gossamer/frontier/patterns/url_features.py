"""What a URL has in common with others of its site, as far as that may predict what it gives.

Its *shape* is the URL with `N` for numbers and `*` for the name of the page that links to it, such as
`/index.php?action=edit&title=*`. Its *families* are wider: each of its parameters, or else its folder.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote_plus

from gossamer.frontier.patterns.url_patterns import without_numbers
from gossamer.web.urls.parts import authority_of, path_of

ANY = "…"  # a family's name ends in this

_SEPARATOR = re.compile("[&;]")
_NUMBER = re.compile(r"\d+")
_FOLDER = re.compile(r".*[/:](?=[^/:])")
_DATED_FOLDER = re.compile(r"/(?:19|20)\d\d(?:/\d\d?){0,2}/?$")
_LONGEST = 200
_MOST_FAMILIES = 6


class UrlFeatures(NamedTuple):
    """The names of the sets of URLs that one URL belongs to."""

    shape: str
    families: tuple[str, ...]
    names_parent: bool  # as a link to edit, print or share a page does


class _Parts(NamedTuple):
    """A URL's path and parameters, decoded, with one spelling for a space."""

    path: str
    parameters: dict[str, str]


def _parts_of(url: str) -> _Parts:
    path, _, query = path_of(url).partition("?")
    pairs = (pair.partition("=") for pair in _SEPARATOR.split(query) if pair)
    return _Parts(_plain(path), {_plain(name): _plain(value) for name, _, value in pairs})


def _plain(text: str) -> str:
    plain = unquote_plus(text).replace(" ", "_")
    return plain if plain.isprintable() else text


def features_of(url: str, parent_url: str) -> UrlFeatures:
    """`parent_url` is the page that links to it, or empty."""
    host, (path, parameters) = authority_of(url), _parts_of(url)
    parent = (
        _parts_of(parent_url) if authority_of(parent_url or url) == host and parent_url else None
    )
    names = _names_of(parent) if parent else []
    values = {name: _without_names(value, names) for name, value in parameters.items()}
    # In the path, `*/N` would put the items of all sections together.
    if "*/N" in (folder := _without_names(path, names)) or "*" in values.values():
        folder = without_numbers(path)
    query = "&".join(f"{name}={values[name]}" if values[name] else name for name in sorted(values))
    shape = f"{folder}?{without_numbers(query)}" if query else folder
    keeps_id = bool(parent) and _keeps_id(_Parts(path, parameters), parent or _Parts("", {}))
    names_parent = "*" in shape or keeps_id
    if parameters:
        # A numbered parameter is left out: it may page a useful list and a useless one alike.
        words = [name for name in sorted(values) if values[name] not in ("N", "*")]
        families = [f"{without_numbers(path)}?{without_numbers(name)}={ANY}" for name in words]
    else:
        found = None if names_parent else _FOLDER.match(folder)
        families = [f"{found[0]}{ANY}"] if found else []
    return UrlFeatures(
        shape=host + shape[:_LONGEST],
        families=tuple(host + family[:_LONGEST] for family in families[:_MOST_FAMILIES]),
        names_parent=names_parent,
    )


def _names_of(page: _Parts) -> list[str]:
    """The texts by which a link may name a page, the longest first."""
    names = [value for value in page.parameters.values() if not value.isdigit()]
    segments = page.path.strip("/").split("/")
    if not (page.parameters and "." in segments[-1]):  # a script's name says nothing of the page
        names += ["/".join(segments[start:]) for start in range(len(segments) > 1, len(segments))]
    return sorted((n for n in names if len(n) > 1 and not n.isdigit()), key=len, reverse=True)


def _without_names(text: str, names: list[str]) -> str:
    for name in names:
        before, found, after = text.rpartition(name)
        if found and not (_is_word(before[-1:]) or _is_word(after[:1])):
            return f"{without_numbers(before)}*{without_numbers(after)}"
    return without_numbers(text)


def _is_word(character: str) -> bool:
    return character.isalnum() or character in ("_", "-")


def _keeps_id(link: _Parts, page: _Parts) -> bool:
    """Whether a link has the number that its page goes by, as `/topic/7/print` on `/topic/7`."""
    last = page.path.rstrip("/").rpartition("/")[2]
    if last.isdigit() and link.path.startswith(page.path):
        return not _DATED_FOLDER.search(page.path)
    # With another script and an id of its own, it is an item of the page, as a topic is of a forum.
    has_own_id = any(v.isdigit() and n not in page.parameters for n, v in link.parameters.items())
    if has_own_id and link.path != page.path:
        return False
    return any(
        value.isdigit() and link.parameters.get(n) == value for n, value in page.parameters.items()
    )


def paging_mark(url: str, parent_url: str) -> str | None:
    """If a URL may be the next page of its parent's list, returns what the list's own links contain."""
    (path, own), (parent_path, theirs) = _parts_of(url), _parts_of(parent_url or url)
    if path == parent_path:
        for name, value in own.items():
            if value != theirs.get(name) and (value.isdigit() or name in theirs):
                return f"{name}="
        return None
    stem = _NUMBER.split(parent_path.rstrip("/").removesuffix(".html"))[0]
    is_numbered = path.startswith(stem) and _NUMBER.search(path, len(stem))
    return path[: is_numbered.start()] if is_numbered else None
