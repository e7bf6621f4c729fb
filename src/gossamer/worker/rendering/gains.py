"""Compares a rendered page with the page as it was served."""

from typing import NamedTuple

from gossamer.model.rendering import Rendering
from gossamer.page.html.summary import PageSummary, read_page, within_tag_limit
from gossamer.web.urls.resolve import resolve

_MUCH_TEXT, _LEAST_TEXT = 500, 20  # bytes


class Additions(NamedTuple):
    """What rendering has added to a page."""

    links: set[str]
    has_text: bool  # much of it, or a quarter of all that the page has


def additions(url: str, served: bytes, charset: str | None, rendering: Rendering) -> Additions:
    before = read_page(within_tag_limit(served), charset)
    after = read_page(within_tag_limit(rendering.html), "utf-8")
    links = {*_targets(url, after), *rendering.links} - {*_targets(url, before), url}
    length = _letters_in(after)
    added = length - _letters_in(before)
    return Additions(links, added >= _MUCH_TEXT or added >= max(_LEAST_TEXT, length / 4))


def _targets(url: str, page: PageSummary) -> set[str]:
    base = (page.base and resolve(url, page.base, page.encoding)) or url
    return {target for href in page.links if (target := resolve(base, href, page.encoding))}


def _letters_in(page: PageSummary) -> int:
    """Spaces do not count, as a script that only wraps words in tags adds some."""
    return len(page.text) - page.text.count(b" ")
