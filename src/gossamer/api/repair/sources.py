"""Lists the captures that stray files and damaged segments hold."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

from gossamer.api.check import verified_record
from gossamer.fetch.body import Body
from gossamer.model.rendering import Rendering
from gossamer.storage.dom_records import read_rendering
from gossamer.storage.reading import RENDERING_FIELD, SUBRESOURCE_OF, DamagedRecord, Record, url_of
from gossamer.storage.request_bodies import StoredRequest
from gossamer.storage.scanning import WholeRecord, whole_records
from gossamer.storage.store import Store
from gossamer.table.history.captures import Segment
from gossamer.web.timestamps import parse_iso_date
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.resolve import resolve


class Found(NamedTuple):
    """A whole response or revisit record, with the whole records that belong to it on either side."""

    time: float
    url: str
    source: "Source"
    start: int
    length: int
    request: int
    dom: int = 0
    subresource_of: str = ""  # the site of the page that asked for it

    def read(self) -> Record | None:
        """Returns None for a record that does not match its digest."""
        parts = self.source.store.blocks(
            self.source.segment.name, self.start, self.start + self.length
        )
        member = Body.of(part.whole() for part in parts)
        try:
            return verified_record(member, self.url)
        except DamagedRecord:
            return None

    def read_rendering(self, response: Record) -> Rendering | None:
        """Returns None if there is no sound record of a rendered page."""
        if self.dom:
            member = self.source.store.read(
                self.source.segment.name, self.start + self.length, self.dom
            )
            with suppress(DamagedRecord):
                return read_rendering(member, response)
        return None

    def key(self) -> int:
        if not self.subresource_of:
            return key_of(self.url)
        name, start = self.source.segment.name, self.start - self.request
        member = self.source.store.read(name, start, self.request) if self.request else b""
        return StoredRequest.of_record(member).key(self.url)


class Source:
    """A file that is searched for captures, as the segment that it is or may become."""

    def __init__(self, store: Store, segment: Segment, *, is_stray: bool) -> None:
        self.store, self.segment, self.is_stray = store, segment, is_stray
        self.warcinfo_bytes = 0
        self.used_bytes = 0  # in the records that the table now points to

    def scan(self) -> Iterator[Found]:
        name, before = self.segment.name, None
        size = self.store.size(name) or 0
        records = whole_records(partial(self.store.read, name), 0, size)
        for record, after in pairwise(chain(records, [None])):
            assert record
            if record.type == "warcinfo" and not record.start:
                self.warcinfo_bytes = record.length
            target, time = (
                record.fields.get("warc-target-uri", ""),
                parse_iso_date(record.fields.get("warc-date", "")),
            )
            if record.is_capture and time and resolve("http://invalid/", target) == target:
                request = before.length if before and _is_request_of(before, record) else 0
                yield Found(
                    time=time,
                    url=url_of(record.fields),
                    source=self,
                    start=record.start,
                    length=record.length,
                    request=request,
                    dom=after.length if after and _is_rendering_of(after, record) else 0,
                    subresource_of=record.fields.get(RENDERING_FIELD.lower(), "").partition(
                        SUBRESOURCE_OF
                    )[2],
                )
            before = record

    def use(self, found: Found) -> None:
        self.used_bytes += found.request + found.length + found.dom


def _is_request_of(request: WholeRecord, response: WholeRecord) -> bool:
    return (
        request.type == "request"
        and request.start + request.length == response.start
        and request.fields.get("warc-concurrent-to") == response.fields.get("warc-record-id")
    )


def _is_rendering_of(dom: WholeRecord, response: WholeRecord) -> bool:
    return (
        dom.type == "conversion"
        and response.start + response.length == dom.start
        and dom.fields.get("warc-refers-to") == response.fields.get("warc-record-id")
    )
