"""Verifies the archive against the table. It only reads, and may run beside a crawl or a prune."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from gossamer.errors import GossamerError, Unavailable, describe
from gossamer.fetch.body import Body
from gossamer.model.captures import Capture
from gossamer.model.reasons import FetchError
from gossamer.storage.dom_records import read_rendering
from gossamer.storage.reading import DamagedRecord, Record, read_record, url_of
from gossamer.storage.records import digest_of
from gossamer.storage.scanning import starts_with_a_record, whole_records
from gossamer.table.cluster import stray_files
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.database import Database
from gossamer.table.history import captures, repairs
from gossamer.table.history.captures import Segment, StoredCapture
from gossamer.table.history.reader import CaptureReader


class Fault(msgspec.Struct, frozen=True):
    """A missing or damaged file or record that `check` found."""

    url: str | None
    file: str
    problem: str


class Repaired(msgspec.Struct, frozen=True):
    """What a repair did."""

    taken_in: int  # captures that the table did not know
    superseded: int  # unknown records that stay in orphans, as their URLs have later captures
    found_again: int  # damaged or missing captures that were found whole in another place
    lost: int  # captures that were dropped from the table
    queued: int  # URLs that the next crawl fetches again


class Checked(msgspec.Struct, frozen=True):
    """The result of verifying every capture. After a repair, it describes the repaired crawl."""

    ok: bool
    captures: int
    faults: list[Fault]
    unknown_files: list[str]
    orphans: list[str]
    repaired: Repaired | None = None


class Damage(NamedTuple):
    """The faults of an archive, and the rows that they concern."""

    checked: int
    faults: list[Fault]
    segments: set[int]
    captures: list[StoredCapture]
    urls: list[tuple[int, int]]  # the site and key of each URL whose page has no capture
    read_errors: list[Fault]  # the faults that may pass, such as a missing permission


def check(storage: CrawlStorage, db: Database) -> Checked:
    return report(storage, db, find_damage(storage, db))


def report(
    storage: CrawlStorage, db: Database, damage: Damage, repaired: Repaired | None = None
) -> Checked:
    strays = stray_files.everywhere(storage, db)
    return Checked(
        ok=not damage.faults,
        captures=damage.checked,
        faults=damage.faults,
        unknown_files=[file.name for file in strays if not file.is_orphan],
        orphans=[file.name for file in strays if file.is_orphan],
        repaired=repaired,
    )


def find_damage(storage: CrawlStorage, db: Database) -> Damage:
    """Reads every capture back."""
    damage, count, reader = Damage(0, [], set(), [], [], []), 0, CaptureReader(storage)
    sizes: dict[str, int | None] = {}  # of the faulty files; None for a missing one
    for segment, size, problem in _faulty_files(storage, db):
        damage.faults.append(Fault(None, segment.name, problem))
        damage.segments.add(segment.id)
        sizes[segment.name] = size
    for listed in captures.every(db):
        count += 1
        if (found := _fault_of(reader, db, listed, sizes)) is None:
            continue
        stored, error = found
        fault = Fault(stored.capture.url, stored.file, describe(error))
        if sizes.get(stored.file, 0) is not None:
            damage.faults.append(fault)
        if isinstance(error, DamagedRecord | FileNotFoundError):
            damage.captures.append(stored)
            damage.segments.add(stored.capture.segment)
        else:
            damage.read_errors.append(fault)
    for site, key, url in repairs.urls_without_their_page(db):
        damage.faults.append(Fault(url, "the table", "its page has no capture"))
        damage.urls.append((site, key))
    return damage._replace(checked=count)


def verified_record(member: Body, url: str) -> Record:
    try:
        record = read_record(member)
    except FetchError as error:
        raise DamagedRecord(str(error)) from None
    record.verify()
    if url_of(record.fields) != url:
        raise DamagedRecord("the record is of another URL")
    return record


def verify_body(record: Record, capture: Capture) -> None:
    if not capture.original and digest_of(record.body) != capture.digest:
        raise DamagedRecord("the body does not match the table's digest")


def _faulty_files(storage: CrawlStorage, db: Database) -> list[tuple[Segment, int | None, str]]:
    faulty = list(_file_problems(storage, captures.segments(db)))
    # A prune deletes a file only after the table has stopped naming it.
    current = {segment.name for segment in captures.segments(db)} if faulty else set()
    return [found for found in faulty if found[0].name in current]


def _file_problems(
    storage: CrawlStorage, segments: list[Segment]
) -> Iterator[tuple[Segment, int | None, str]]:
    stores = {name: storage.open_store(name) for name in {segment.store for segment in segments}}
    sizes = {name: store.sizes("warc/") for name, store in stores.items()}
    for segment in segments:
        store = stores[segment.store]
        read = partial(store.read, segment.name)
        try:
            # A folder that may not be listed looks empty, so a file is asked for by its name too.
            if (size := sizes[segment.store].get(segment.name) or store.size(segment.name)) is None:
                raise FileNotFoundError
            if size < segment.length:
                yield segment, size, f"it has {size:,} of its {segment.length:,} bytes"
            elif not starts_with_a_record(read, size):
                yield segment, size, "its first record is damaged"
        except FileNotFoundError:
            yield segment, None, "no such file"
        except OSError as error:
            yield segment, segment.length, describe(error)


def _fault_of(
    reader: CaptureReader, db: Database, stored: StoredCapture, sizes: dict[str, int | None]
) -> tuple[StoredCapture, Exception] | None:
    """A prune may have moved or dropped the capture since its row was read, which is no fault."""
    while True:
        try:
            _verify(reader, db, stored, sizes)
        except Unavailable:
            raise
        except (GossamerError, OSError) as error:
            if (now := captures.by_id(db, [stored.id])) == [stored]:
                return stored, error.with_traceback(None)
            if now:
                stored = now[0]
                continue
        return None


def _verify(
    reader: CaptureReader, db: Database, stored: StoredCapture, sizes: dict[str, int | None]
) -> None:
    capture = stored.capture
    if (
        stored.file in sizes
        and (sizes[stored.file] or 0) < capture.start + capture.length + capture.dom
    ):
        raise DamagedRecord("the file ends before this record does")
    sent = reader.read(stored, capture.start - capture.request, capture.request)
    member = reader.read(stored, capture.start, capture.length)
    verify_body(response := verified_record(member, capture.url), capture)
    if capture.dom:
        dom = reader.read(stored, capture.start + capture.length, capture.dom)
        read_rendering(dom.whole(), response)
    request = whole_records(sent.read, 0, capture.request)
    if sum(record.length for record in request) != capture.request:
        raise DamagedRecord("the record of its request is damaged")
    if captures.with_body(db, stored).capture.digest != capture.digest:
        raise DamagedRecord("the body does not match the table's digest")
