"""The change feed. Entries are numbered in commit order, so a reader with a cursor misses none."""

from collections.abc import Sequence

import msgspec

from gossamer.model.captures import Change
from gossamer.storage.records import warc_date
from gossamer.table.db.database import Database


class PageChange(msgspec.Struct, frozen=True):
    """One entry of the change feed."""

    url: str
    change: str  # new, changed or gone
    time: str
    cursor: str


def append(db: Database, changes: Sequence[Change]) -> None:
    if changes:
        numbered = enumerate(changes, db.allocate("last_change", len(changes)))
        db.insert(
            "changes (id, site, key, url, change, time)",
            [(number, *change) for number, change in numbered],
        )


def last(db: Database) -> int:
    return int(db.value("SELECT last_change FROM crawl"))


def read(db: Database, after: int, since: float) -> tuple[list[PageChange], int]:
    """Returns a batch of changes, and the number to pass as `after` for the next batch."""
    rows = db.rows(
        "SELECT id, url, change, time FROM changes WHERE id > ? ORDER BY id LIMIT 2000", after
    )
    found = [
        PageChange(url=url, change=change, time=warc_date(time), cursor=f"c{number}")
        for number, url, change, time in rows
        if time >= since
    ]
    return found, rows[-1][0] if rows else after


def counts(db: Database, after: int) -> dict[str, int]:
    found = db.rows("SELECT change, count(*) FROM changes WHERE id > ? GROUP BY change", after)
    return dict.fromkeys(("new", "changed", "gone"), 0) | dict(found)
