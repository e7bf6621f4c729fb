"""Judges whether a fetched page was worth its request, or only another view of what the crawl has.

The site's own word counts most: noindex, or a canonical URL that is another. But sites get both
wrong, so each is checked against the page's title and text where that is possible.
"""

import html
import re
from enum import Enum, auto
from typing import NamedTuple

from gossamer.frontier.patterns.remembered import Remembered
from gossamer.frontier.patterns.url_features import UrlFeatures, paging_mark
from gossamer.page.html.fingerprint import stable
from gossamer.page.html.parse import ParsedHtml
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.parts import authority_of, path_of
from gossamer.web.urls.resolve import resolve

_HEAD_BYTES, _LARGEST_BODY = 30_000, 300_000
_MANY_WORDS, _LARGE_PART = 25, 0.3
_SHORT_TEXT = 200  # bytes; such a page may have its content in a script
_NEW_LIST_ITEMS = 2

_TITLE = re.compile(rb"<title[^<>]*>([^<]*)", re.I)
_CANONICAL = re.compile(
    rb"""<link\b(?=[^<>]*\brel=["']?canonical\b)[^<>]*\bhref=["']?([^\s"'<>]{1,4000})""", re.I
)
_SCRIPT = re.compile(rb"<((?i:script|style))\b[^<]*+(?:<(?!/(?i:\1))[^<]*+)*+(?:</(?i:\1))?")
# A picture's query may only defeat a cache, unless a script serves it.
_TEXT_OR_PICTURE = re.compile(
    rb""">\s*+([^<]++)|[\s-]src(?:set)?=["']?([^\s"'<>?]++(?:(?<!\.jpg|\.png|\.gif|\.svg)(?<!\.js)\?[^\s"'<>]*+)?)"""
)
_WORD_PARAMETER = re.compile(r"[?&;][^=&;]*=(?!\d*(?:[&;]|$))")
_DURATION = re.compile(rb"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b")


class Value(Enum):
    """What a fetch gave."""

    CONTENT = auto()
    NEW_TEXT = auto()  # which may be content, or a copy of a page that is not remembered
    NEXT_PAGE = auto()  # no content, but a further part of a list, which may yet lead to some
    UNCLEAR = auto()
    ERROR = auto()
    NOTHING = auto()


class JudgedPage(NamedTuple):
    """An HTML page, and how the crawl came to it."""

    url: str
    parent_url: str
    features: UrlFeatures
    html: ParsedHtml
    body: bytes
    is_noindex: bool
    is_nofollow: bool


def other_canonical(url: str, body: bytes) -> str | None:
    """Returns the page's canonical URL, if that is another one of the same host."""
    if body.find(b"canonical", 0, _HEAD_BYTES) < 0:
        return None
    found = _CANONICAL.search(body, 0, _HEAD_BYTES)
    target = found and resolve(url, html.unescape(found[1].decode(errors="replace")))
    is_other = (
        target and authority_of(target) == authority_of(url) and path_of(target) != path_of(url)
    )
    return target if is_other else None


class PageJudge:
    """Remembers the titles, texts and links of one site's pages, within a bound."""

    def __init__(self) -> None:
        self._texts = Remembered()
        self._pages = Remembered()  # a few hashes for each page, so these last much longer

    def judge_file(self, fingerprint: bytes, *, is_noindex: bool) -> Value:
        is_new = self._pages.add(b"file " + fingerprint)
        return Value.CONTENT if is_new and not is_noindex else Value.UNCLEAR

    def is_first_of_its_page(self, shape: str, parent_url: str) -> bool:
        """A page has one export of each kind, but a list of downloads has many files of one shape."""
        return self._pages.add(_mark(parent_url) + shape.encode())

    def judge(self, page: JudgedPage) -> Value:
        value = self._judge_content(page)
        followed = page.html.links.keys() - page.html.nofollow_hrefs
        own = path_of(page.url).partition("?")[0]
        links = sorted(href for href in followed if href and not href.endswith(own))
        is_new_list = self._pages.add(" ".join(["links", *links]).encode())
        if value in (Value.CONTENT, Value.NEW_TEXT) or page.is_nofollow:
            return value
        mark = paging_mark(page.url, page.parent_url)
        items = [href for href in links if not (mark and mark in href)]
        label = mark if mark and mark.startswith("/") else own
        is_further = len(self._texts.new_among(f"listed {label}", items)) >= _NEW_LIST_ITEMS
        # Filtered lists may have shown these items, but only the plain list is sure to reach all.
        is_plain = not _WORD_PARAMETER.search(page.url)
        return Value.NEXT_PAGE if mark and is_new_list and (is_further or is_plain) else value

    def _judge_content(self, page: JudgedPage) -> Value:
        url, features = page.url, page.features
        found = _TITLE.search(page.body, 0, _HEAD_BYTES)
        title = b" ".join(found[1].split()) if found else b""
        has_new_title = self._pages.add(b"title " + title)
        has_parents_title = self._pages.has(_mark(page.parent_url or url) + title)
        self._pages.add(_mark(url) + title)
        words, new_words = self._count_words(page)
        has_new_text = new_words >= min(_MANY_WORDS, max(_LARGE_PART * words, 1))
        if page.is_noindex:
            # A draft or a new article may be noindex too, but its URL does not name another page.
            return Value.NEW_TEXT if has_new_text and not features.names_parent else Value.NOTHING
        # Beside a page that is not remembered, any copy of it looks new.
        knows_parent = self._texts.has(_mark(page.parent_url or url))
        if canonical := other_canonical(url, page.body):
            if key_of(canonical) == key_of(page.parent_url or url) and not knows_parent:
                is_view = features.names_parent and not paging_mark(url, page.parent_url)
                return Value.NOTHING if is_view else Value.UNCLEAR
            if not (has_new_title or has_new_text):
                return Value.NOTHING
            return Value.CONTENT if has_new_text else Value.UNCLEAR
        if has_new_title or has_new_text:
            may_be_a_copy = not knows_parent and (has_parents_title or features.names_parent)
            return Value.NEW_TEXT if may_be_a_copy else Value.CONTENT
        # Two versions or translations of a manual share many pages, but not all.
        may_be_a_view = "?" in url or (features.names_parent and has_parents_title)
        return Value.NOTHING if may_be_a_view and not new_words else Value.UNCLEAR

    def _count_words(self, page: JudgedPage) -> tuple[int, int]:
        """Counts all words, and those in pieces of text that no page had. A picture is one word."""
        body = page.body[:_LARGEST_BODY]
        if len(page.html.text) > _SHORT_TEXT:
            body = _SCRIPT.sub(b"<>", body)
        total = new = 0
        for piece in {text or picture for text, picture in _TEXT_OR_PICTURE.findall(body)}:
            total += (words := piece.count(b" ") + 1)
            if self._texts.add(piece):
                lasting = stable(_DURATION.sub(b"", b" ".join(piece.split())))
                new += words * (lasting == piece or self._texts.add(lasting))
        self._texts.add(_mark(page.url))
        return total, new + _MANY_WORDS * (len(page.body) > _LARGEST_BODY)


def _mark(url: str) -> bytes:
    return b"page %d " % key_of(url)
