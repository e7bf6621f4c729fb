"""Backpressure for `gossamer.stream`: the crawl waits when its reader falls behind."""

from gossamer.placement.shard_map import MOST_SHARDS
from gossamer.table import meta
from gossamer.table.database import Database

HOLD_SECONDS = 30.0  # the limit lapses after this, in case the reader was killed


def hold(db: Database, last: int | None) -> None:
    """Workers start no fetch whose capture would be numbered past `last`."""
    with db.one_round_trip(), db.transaction():
        db.run(
            "UPDATE crawl SET stream_limit = ?, stream_limit_until = ?",
            last or 0,
            0.0 if last is None else db.now() + HOLD_SECONDS,
        )


def renew_hold(db: Database) -> None:
    with db.one_round_trip(), db.transaction():
        db.run(
            "UPDATE crawl SET stream_limit_until = ? WHERE stream_limit_until > 0",
            db.now() + HOLD_SECONDS,
        )


def last_capture(db: Database) -> int:
    return db.last("last_capture")


def ids_for(db: Database, captures: int) -> int:
    """The range of ids that holds so many captures at most. Each shard uses one id in 256."""
    if not db.value("SELECT map_version FROM crawl"):
        return captures
    return captures * MOST_SHARDS // len(db.shards.all())


def position(db: Database) -> int:
    """Returns the last capture that a reader has seen or, for the first reader, the newest one."""
    return meta.get(db, "streamed", last_capture(db))


def advance(db: Database, read: int, ahead: int | None) -> None:
    last = None if ahead is None else read + ids_for(db, ahead)
    with db.one_round_trip(), db.transaction():
        meta.put(db, "streamed", read)
        hold(db, last)
