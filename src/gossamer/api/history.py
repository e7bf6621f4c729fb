"""Reads a crawl's history: points in time, versions and the change feed."""

import re
import time
from collections.abc import Iterator

import msgspec

from gossamer.api import lookup
from gossamer.errors import UsageError
from gossamer.storage.record_bytes import warc_date
from gossamer.table.database import Database
from gossamer.table.history import feed, points_in_time, snapshots
from gossamer.table.history.feed import PageChange
from gossamer.table.history.points_in_time import PointInTime
from gossamer.units import format_time, parse_time

_FOLLOW_SECONDS = 0.2


class Visit(msgspec.Struct, frozen=True):
    """One capture of a URL, as `gossamer history` lists it."""

    time: str
    status: int
    size: int
    digest: str
    revisit: bool


class SnapshotInfo(msgspec.Struct, frozen=True):
    """The description of a snapshot that users see."""

    name: str
    time: str
    pages: int
    checkpoint: int

    @classmethod
    def of(cls, snapshot: snapshots.Snapshot) -> "SnapshotInfo":
        return cls(
            name=snapshot.name,
            time=format_time(snapshot.time),
            pages=snapshot.state.counters.pages,
            checkpoint=snapshot.checkpoint,
        )


def moment_at(db: Database, at: str | None) -> PointInTime:
    """`at` is a snapshot's name or a time. None is now."""
    if at is None:
        return points_in_time.present(db)
    if snapshot := snapshots.every(db).get(at):
        return snapshot.moment
    return msgspec.structs.replace(points_in_time.present(db), time=_time(db, at, inclusive=True))


def _time(db: Database, text: str, *, inclusive: bool) -> float:
    try:
        return parse_time(text, time.time(), inclusive=inclusive)
    except ValueError:
        known = ", ".join(list(snapshots.every(db))[-5:]) or "there are none"
        raise UsageError(
            f'"{text}" is neither a snapshot ({known}) nor a time such as 2026-01-31T12:00 or 2h'
        ) from None


def visits(db: Database, url: str) -> list[Visit]:
    found = (stored.capture for stored in lookup.captures_of(db, url))
    return [
        Visit(
            time=warc_date(c.time),
            status=c.status,
            size=c.size,
            digest=c.digest.hex(),
            revisit=bool(c.original),
        )
        for c in found
    ]


def feed_position(db: Database, since: str | None) -> tuple[int, float]:
    """The entry of the feed and the time that a snapshot, a cursor or a time stands for."""
    if since and (snapshot := snapshots.every(db).get(since)):
        return snapshot.last_change, 0.0
    if since and re.fullmatch(r"c[0-9]{1,18}", since):
        if (after := int(since[1:])) > feed.last(db):
            raise UsageError(f"the cursor {since} is past the end of this crawl's feed")
        return after, 0.0
    return 0, _time(db, since, inclusive=False) if since else 0.0


def changes(db: Database, since: str | None, *, follow: bool = False) -> Iterator[PageChange]:
    after, earliest = feed_position(db, since)
    while True:
        found, reached = feed.read(db, after, earliest)
        yield from found
        if reached == after:
            if not follow:
                return
            time.sleep(_FOLLOW_SECONDS)
        after = reached
