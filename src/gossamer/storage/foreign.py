"""Reads WARC files that other programs wrote."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from gossamer.errors import GossamerError, UsageError
from gossamer.extract.page import Page
from gossamer.fetch.head import END_OF_HEAD, parse_head
from gossamer.fetch.http1.reader import ResponseReader
from gossamer.model.reasons import FetchError
from gossamer.web.rules import limits
from gossamer.web.urls.parts import path_of
from gossamer.web.urls.resolve import resolve


class Span(NamedTuple):
    """A range of records in a WARC file, which becomes one map task."""

    offset: int
    records: int


def _records(path: str, offset: int) -> Iterator[Any]:
    from fastwarc.warc import ArchiveIterator

    with Path(path).open("rb") as file:
        file.seek(offset)
        yield from ArchiveIterator(file, parse_http=False)


def spans_of(path: str, length: int) -> tuple[list[Span], str | None]:
    """Cuts a file into ranges of about `length` records. Also says if it ends in damage."""
    spans, offset, count, damage = [], 0, 0, None
    with Path(path).open("rb") as probe:
        try:
            for record in _records(path, 0):
                # A file that is gzipped as a whole has no place to start but its first byte.
                if count >= length and (start := record.stream_pos) and start > offset:
                    probe.seek(start)
                    if probe.read(3) in (b"\x1f\x8b\x08", b"WAR"):
                        spans.append(Span(offset, count))
                        offset, count = start, 0
                record.consume()
                count += 1
        except (OSError, ValueError) as error:
            damage = f"{path} is damaged ({error}); what comes before is used"
    if not count and not spans:
        raise UsageError(f"{path} is not a WARC file")
    return [*spans, Span(offset, count)], damage


def pages_in(path: str, span: Span, skip: int) -> Iterator[tuple[int, Page]]:
    """Yields the span's 2xx responses, each with its record number, counted from 1."""
    try:
        for number, record in enumerate(islice(_records(path, span.offset), span.records), 1):
            if number > skip and record.headers.get("WARC-Type") == "response":
                with suppress(FetchError):
                    if page := _page(record):
                        yield number, page
    except ValueError as error:
        raise GossamerError(f"{path} is damaged: {error}") from None


def _page(record: Any) -> Page | None:
    # WARC 1.0 writers, wget among them, put the URL in angle brackets.
    target = record.headers.get("WARC-Target-URI", "").strip("<>")
    url = resolve("http://invalid/", target) if target.lower().startswith("http") else None
    block = record.reader.read(limits.DECODED_BYTES)
    if url is None or not (end := END_OF_HEAD.search(block)):
        return None
    head, body = parse_head(block[: end.end()]), block[end.end() :]
    if not 200 <= head.status < 300 or path_of(url) == "/robots.txt":
        return None
    if "chunked" in head.listed("transfer-encoding"):
        reader = ResponseReader(limits.DECODED_BYTES, None)
        with suppress(FetchError):
            reader.feed(block)
        body = reader.body.start(reader.body.size) or body
    moment = record.record_date
    return Page(url, moment.timestamp() if moment else 0.0, head, body)
