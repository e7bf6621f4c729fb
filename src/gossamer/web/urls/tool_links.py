"""Tells the links that each page has about itself, such as edit and history, from those to content."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote

from gossamer.web.urls.parts import path_of

_SEPARATORS = re.compile(r"[/?&=;:.]+")
_NUMBER = re.compile(r"\d+")
_OF_ONE_SHAPE = 2  # a page has no more tool links of one shape; a listing has many links of one


def tool_links(parents: Mapping[str, str], pages: int, scale: float = 1.0) -> set[str]:
    """`parents` maps links to the pages that they were found on, of a site with `pages` pages.

    A link's shape is what is left of it without its page's own words. A tool link has a shape that
    recurs from page to page, and either names its page in its query or is nearly alone of its shape
    there. If the links are a sample, each stands for `scale` of them.
    """
    by_shape = defaultdict(list)
    for link, parent in parents.items():
        own = set(_words(parent))
        by_shape[tuple(_NUMBER.sub("0", w) for w in _words(link) if w not in own)].append(link)
    found: set[str] = set()
    for links in by_shape.values():
        if len(sources := Counter(parents[link] for link in links)) > 1:
            is_sparse = len(links) * scale <= _OF_ONE_SHAPE * min(len(sources) * scale, pages)
            found.update(link for link in links if is_sparse or names_its_page(link, parents[link]))
    return found


def _words(url: str) -> list[str]:
    return [word for word in _SEPARATORS.split(unquote(path_of(url)).lower()) if word]


def names_its_page(link: str, page: str) -> bool:
    """Whether the link's query holds the last word of the page's URL. A number may be chance."""
    name = [word for word in _words(page) if word not in ("html", "htm", "php")][-1:]
    values = " / ".join(value for _, value in parse_qsl(link.partition("?")[2])).lower()
    in_query = map(str.strip, _SEPARATORS.split(values))
    return bool(name) and not name[0].isdigit() and name[0] in in_query
