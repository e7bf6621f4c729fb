"""Finds captures, and the bytes that they stand for."""

from collections.abc import Iterator
from typing import NamedTuple

from gossamer.frontier.records import Capture
from gossamer.table.database import Database, Row
from gossamer.table.rows import CAPTURE

_SELECT = f"SELECT id, (SELECT name FROM segments WHERE id = segment), {CAPTURE} FROM captures"


class Stored(NamedTuple):
    id: int
    file: str
    capture: Capture


def _stored(row: Row) -> Stored:
    return Stored(row[0], row[1], Capture(*row[2:]))


def of_url(db: Database, site: int, key: int) -> list[Stored]:
    """Oldest first."""
    return list(
        map(_stored, db.rows(f"{_SELECT} WHERE site = ? AND key = ? ORDER BY id", site, key))
    )


def every(db: Database) -> Iterator[Stored]:
    """In short reads, so that a running crawl's log can still be cut."""
    after, last = 0, db.value("SELECT last_capture FROM crawl")
    while rows := db.rows(
        f"{_SELECT} WHERE id > ? AND id <= ? ORDER BY id LIMIT 2000", after, last
    ):
        yield from map(_stored, rows)
        after = rows[-1][0]


def segment_lengths(db: Database) -> dict[str, int]:
    return dict(db.rows("SELECT name, length FROM segments ORDER BY id"))
