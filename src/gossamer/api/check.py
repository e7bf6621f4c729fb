"""Verifies the archive against the table."""

from hashlib import sha1

import msgspec

from gossamer.errors import GossamerError, Unavailable, describe
from gossamer.storage.reading import DamagedRecord, read_record
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db.database import Database
from gossamer.table.history import captures
from gossamer.table.history.captures import StoredCapture
from gossamer.table.history.reader import CaptureReader


class Fault(msgspec.Struct, frozen=True):
    """A missing or damaged file or record that `check` found."""

    url: str | None
    file: str
    problem: str


class Checked(msgspec.Struct, frozen=True):
    """The result of verifying every capture."""

    ok: bool
    captures: int
    faults: list[Fault]


def check(storage: CrawlStorage, db: Database) -> Checked:
    """Reads every capture back."""
    faults, count, missing, reader = [], 0, set(), CaptureReader(storage)
    segments = captures.segments(db)
    sizes = {
        store: storage.open_store(store).sizes("warc/") for store in {s.store for s in segments}
    }
    for _, store, file, length in segments:
        if (size := sizes[store].get(file)) is None:
            faults.append(Fault(None, file, "no such file"))
            missing.add(file)
        elif size < length:
            faults.append(Fault(None, file, f"it has {size:,} of its {length:,} bytes"))
    for stored in captures.every(db):
        count += 1
        if stored.file not in missing:
            try:
                _verify(reader, db, stored)
            except Unavailable:
                raise
            except (GossamerError, OSError) as error:
                faults.append(Fault(stored.capture.url, stored.file, describe(error)))
    return Checked(not faults, count, faults)


def _verify(reader: CaptureReader, db: Database, stored: StoredCapture) -> None:
    record = read_record(reader.read(stored))
    record.verify()
    if record.fields.get("warc-target-uri") != stored.capture.url:
        raise DamagedRecord("the record is of another URL")
    body = captures.with_body(db, stored)
    if (
        sha1(record.body).digest() if body is stored else body.capture.digest
    ) != stored.capture.digest:
        raise DamagedRecord("the body does not match the table's digest")
