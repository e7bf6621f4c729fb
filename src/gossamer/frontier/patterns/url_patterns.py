"""What a URL's form says about a trap: its patterns, its date, and the filters that it holds."""

import re
from collections.abc import Iterable

from gossamer.web.urls.parts import authority_of, directory_of, origin_of, path_of

_VARIABLE = re.compile(r"(?<![A-Za-z_-])[A-Za-z_-]*+\d[\w-]{15,}|\d+")
_DIGIT = re.compile(r"[0-9]")
_TERM_SEPARATOR = re.compile(r"[/?&;,+|~_.]|%2C|%7C|%20", re.I)
_PAGING = re.compile(r"(?<=[/?&])(?:p|pg|paged?|pagenum|offset|start|skip)[=/_-]?\d+\b", re.I)
_YEAR = re.compile(
    r"(?<!\d)([12]\d{3})(?:[-/_.](?:0?[1-9]|1[0-2]|W\d\d)|(?:0[1-9]|1[0-2])[0-3]\d)(?!\d)"
    r"|(?:year|calendar|/cal)[=/](\d{1,4})(?!\d)",
    re.I,
)
_CALENDAR_WORD = re.compile(r"[ck]alend|agenda|events?\b|\b(?:cal|month|week|day|date)\b", re.I)


def without_numbers(target: str) -> str:
    return _VARIABLE.sub("N", target) if _DIGIT.search(target) else target


def pattern_of(url: str) -> str:
    """The URL with its numbers, deep folders and parameter values left out."""
    path, _, query = without_numbers(path_of(url)).partition("?")
    segments = path.split("/")
    if len(segments) > 4:
        path = "/".join(segments[:3]) + "/**"
    elif not query and "N" not in segments[-1]:
        path = "/".join(segments[:-1]) + "/*"
    if query:
        path += "?" + "&".join(sorted({part.partition("=")[0] for part in query.split("&")})[:3])
    return authority_of(url) + path[:200]


def section_of(url: str) -> str:
    """A wider pattern, named like no other: a top folder, or the queries of a page at the top."""
    path, mark, _ = path_of(url).partition("?")
    slash = path.find("/", 1)
    section = f"{path[:slash]}/**" if slash > 0 else f"{path}?**" if mark else "/?**"
    return authority_of(url) + section[:200]


def is_sibling(url: str, other: str) -> bool:
    """Whether two URLs have one pattern, and folders that differ at most by numbers."""
    if pattern_of(url) != pattern_of(other):
        return False
    return without_numbers(directory_of(url)) == without_numbers(directory_of(other))


def terms_of(url: str) -> frozenset[str]:
    """A URL's folders, parameters and listed values, less its page number. Any may be a filter."""
    return frozenset(_TERM_SEPARATOR.split(_PAGING.sub("", path_of(url)))) - {""}


def may_offer_filters(url: str, hrefs: Iterable[str]) -> bool:
    """A cheap test of whether several links keep the URL's last term."""
    path = _PAGING.sub("", path_of(url)).removesuffix(".html")
    terms = [term for term in _TERM_SEPARATOR.split(path) if term]
    if len(terms) < 2:
        return False
    starts = ("?", f"/{terms[0]}", f"{origin_of(url)}/{terms[0]}", f"{terms[0]}.")
    return sum(terms[-1] in href and href.startswith(starts) for href in hrefs) > 2


def folder_repeats(url: str) -> int:
    """How often the most frequent folder name occurs in a path. Numbers may well repeat."""
    names = [name for name in path_of(directory_of(url)).split("/") if name and not name.isdigit()]
    return max(map(names.count, set(names)), default=0)


def repeats_last_folder(url: str, target: str) -> bool:
    """Whether a link adds the folders that its page's path already ends with."""
    folder = directory_of(url)
    added = directory_of(target)[len(folder) - 1 :]
    return is_below(url, target) and folder.endswith(added) and not added.replace("/", "").isdigit()


def year_of(url: str) -> int | None:
    match = _YEAR.search(path_of(url))
    return int(match[1] or match[2]) if match else None


def names_calendar(url: str) -> bool:
    return _CALENDAR_WORD.search(path_of(url)) is not None


def may_be_calendar(url: str) -> bool:
    return year_of(url) is not None or names_calendar(url)


def is_below(url: str, target: str) -> bool:
    """Whether a link leads into a subfolder of its page's folder."""
    folder = directory_of(url)
    return target.startswith(folder) and directory_of(target) != folder
