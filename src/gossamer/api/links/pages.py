"""Reads the links and ids of the pages that the crawl has stored."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from turbohtml import Document

from gossamer.extract.barriers import PageEvidence
from gossamer.extract.page import Page
from gossamer.fetch.head import escape_raw_bytes
from gossamer.model.captures import Capture
from gossamer.model.outcomes import Cause
from gossamer.model.urls import Kind
from gossamer.storage.secret_spans import without_secrets
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db.database import Database
from gossamer.table.history import captures
from gossamer.table.history.captures import StoredCapture
from gossamer.table.history.reader import CaptureReader
from gossamer.web import media
from gossamer.web.html import references
from gossamer.web.html.asset_encodings import PageEncodings, css_text
from gossamer.web.html.dom import parse_html
from gossamer.web.html.parse import within_tag_limit
from gossamer.web.html.references import Reference
from gossamer.web.html.scripts import scripts_of
from gossamer.web.html.xhtml import as_html
from gossamer.web.urls.parts import origin_of

_SMALL_PAGE = 100_000  # a larger one is no bot check, and no empty shell


class Outline(NamedTuple):
    """What decides whether a link to an HTML page, or to a part of it, works."""

    ids: set[str]
    has_scripts: bool
    redirects: bool  # by a refresh, at once
    barrier: Cause | None


class StoredPages:
    """The links of the user's own pages and style sheets, and the outline of any page.

    A large site has millions of links, so each page's are kept compressed.
    """

    def __init__(self, storage: CrawlStorage, db: Database) -> None:
        self.own_pages: set[str] = set()  # those whose links were read
        self.fragments: dict[str, set[str]] = defaultdict(set)  # of each target
        self.own_origins: set[str] = set()
        self._own_sites: set[int] = set()  # a site's styles are often on another of its hosts
        self._db, self._reader, self._last = db, CaptureReader(storage, db=db), 0
        self._captures: dict[int, StoredCapture] = {}
        self._references: dict[str, bytes] = {}
        self._outlines: dict[int, bytes] = {}
        self._encodings = PageEncodings()

    def read_new(self, is_stopped: Callable[[], bool]) -> Iterator[tuple[Capture, Reference]]:
        """Yields the links of what was stored since the last call, with their source."""
        for stored in captures.every(self._db, self._last):
            if is_stopped():
                return
            self._last, capture = stored.id, stored.capture
            if capture.kind == Kind.ROBOTS or capture.original:
                continue
            self._captures[capture.key] = stored
            self._outlines.pop(capture.key, None)
            if found := self._references_in(stored):
                self._references[capture.url] = _packed(found)
                for reference in found:
                    if reference.target:
                        self.fragments[reference.target].add(reference.fragment)
                    yield capture, reference

    def references(self) -> Iterator[tuple[str, Reference]]:
        for source, packed in self._references.items():
            for found in msgspec.msgpack.decode(zlib.decompress(packed), type=list[Reference]):
                yield source, found

    def page(self, key: int) -> Page | None:
        stored = self._captures.get(key)
        return stored and self._page(stored)

    def outline(self, key: int) -> Outline | None:
        """Returns None for anything but a stored HTML page."""
        stored = self._captures.get(key)
        if not stored or stored.capture.mime not in media.HTML_TYPES:
            return None
        if key not in self._outlines:
            self._parse(key, self._page(stored))
        return msgspec.msgpack.decode(zlib.decompress(self._outlines[key]), type=Outline)

    def _references_in(self, stored: StoredCapture) -> list[Reference]:
        capture = stored.capture
        if not capture.is_success:
            return []
        if capture.kind == Kind.PAGE and capture.mime in media.HTML_TYPES:
            self.own_pages.add(capture.url)
            self.own_origins.add(origin_of(capture.url))
            self._own_sites.add(capture.site)
            page = self._page(stored)
            document = self._parse(capture.key, page)
            self._encodings.note(capture.url, page.body, (document.encoding or "utf-8").lower())
            return references.references_of_page(document, capture.url, _refresh(page))
        if capture.kind == Kind.PAGE and capture.mime == media.SVG_TYPE:
            return references.references_of_page(_document(self._page(stored)), capture.url)
        if capture.mime == "text/css" and capture.site in self._own_sites:
            page = self._page(stored)
            css = css_text(page.body, _charset(page), self._encodings.around(capture.url))
            return references.references_of_css(css, capture.url)
        return []

    def _page(self, stored: StoredCapture) -> Page:
        """Its links must have the placeholders that the crawl's URLs have."""
        found = self._reader.sound(stored)
        return self._reader.page_of(found._replace(record=without_secrets(found.record)))

    def _parse(self, key: int, page: Page) -> Document:
        document = _document(page)
        may_be_barrier = len(page.body) < _SMALL_PAGE or page.status >= 400
        self._outlines[key] = _packed(
            Outline(
                ids=references.ids_of(document),
                has_scripts=scripts_of(page.body) is not None,
                redirects=references.redirects_at_once(document, _refresh(page)),
                barrier=PageEvidence(page).barrier if may_be_barrier else None,
            )
        )
        return document


def _document(page: Page) -> Document:
    return parse_html(*as_html(within_tag_limit(page.body), _charset(page), page.mime))


def _refresh(page: Page) -> str:
    return escape_raw_bytes(page.headers.get("refresh", "").partition("\n")[0])


def _charset(page: Page) -> str | None:
    return media.parse_content_type(page.headers.get("content-type", "").replace("\n", ","))[1]


def _packed(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)
