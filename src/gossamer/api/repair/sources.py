"""Lists the captures that stray files and damaged segments hold."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

from gossamer.api.check import verified_record
from gossamer.storage.reading import DamagedRecord, Record
from gossamer.storage.scanning import WholeRecord, whole_records
from gossamer.storage.store import Store
from gossamer.table.history.captures import Segment
from gossamer.web.urls.resolve import resolve


class Found(NamedTuple):
    """A whole response or revisit record, and the request's record before it if that is whole."""

    time: float
    url: str
    source: "Source"
    start: int
    length: int
    request: int

    def read(self) -> Record | None:
        """Returns None for a record that does not match its digest."""
        member = self.source.store.read(self.source.segment.name, self.start, self.length)
        try:
            return verified_record(member, self.url)
        except DamagedRecord:
            return None


class Source:
    """A file that is searched for captures, as the segment that it is or may become."""

    def __init__(self, store: Store, segment: Segment, *, is_stray: bool) -> None:
        self.store, self.segment, self.is_stray = store, segment, is_stray
        self.warcinfo_bytes = 0
        self.used_bytes = 0  # in the records that the table now points to

    def scan(self) -> Iterator[Found]:
        name, before = self.segment.name, None
        size = self.store.size(name) or 0
        for record in whole_records(partial(self.store.read, name), 0, size):
            if record.type == "warcinfo" and not record.start:
                self.warcinfo_bytes = record.length
            url, time = (
                record.fields.get("warc-target-uri", ""),
                time_of(record.fields, "warc-date"),
            )
            if record.is_capture and time and resolve("http://invalid/", url) == url:
                request = before.length if before and _is_request_of(before, record) else 0
                yield Found(time, url, self, record.start, record.length, request)
            before = record

    def use(self, found: Found) -> None:
        self.used_bytes += found.request + found.length


def time_of(fields: dict[str, str], name: str) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(fields.get(name, "")).timestamp()
    return None


def microseconds(time: float) -> int:
    """A time as exact as a WARC record gives it. The table's times are more exact."""
    return round(time * 1e6)


def _is_request_of(request: WholeRecord, response: WholeRecord) -> bool:
    return (
        request.type == "request"
        and request.start + request.length == response.start
        and request.fields.get("warc-concurrent-to") == response.fields.get("warc-record-id")
    )
