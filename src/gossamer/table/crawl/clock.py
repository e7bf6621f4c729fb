"""Corrects the times in the table that were set by a clock which ran ahead."""

import time

from gossamer.frontier.queues.host import CLOCK_TOLERANCE
from gossamer.table.cluster.leases import LEASE_SECONDS
from gossamer.table.crawl.requeue import in_checkpoints
from gossamer.table.database import Database
from gossamer.table.layout.rows import NEXT_DUE


def correct_future_times(db: Database) -> None:
    """If the crawl was last active in the future, each wait keeps only what was left of it then.

    Captures keep their times, as the archive has them too.
    """
    with db.changing_sites():
        db.apply_everywhere(_correct)


def _correct(db: Database) -> None:
    if (lead := _lead(db)) > CLOCK_TOLERANCE:
        _move_waits_back(db, lead)
        _forget_future_activity(db)


def _lead(db: Database) -> float:
    """A capture is timed by its worker's clock, and a lease by the database's."""
    captured = db.value("SELECT max(second) FROM time_series") or 0
    renewed = (db.value("SELECT max(expires) FROM leases") or 0) - LEASE_SECONDS
    served = db.value("SELECT served_at FROM crawl")
    return float(max(captured - time.time(), max(renewed, served) - db.now()))


def _move_waits_back(db: Database, lead: float) -> None:
    now = time.time()
    waits = {"urls": "due", "hosts": "not_before"}
    selects = (f"SELECT site FROM {table} WHERE {until} > ?" for table, until in waits.items())
    for site, checkpoint in in_checkpoints(db, db.column(" UNION ".join(selects), now, now)):
        for table, until in waits.items():
            db.run(
                f"UPDATE {table} SET {until} = CASE WHEN {until} > ? THEN {until} - ? ELSE ? END,"
                f" checkpoint = ? WHERE site = ? AND {until} > ?",
                *(now + lead, lead, now, checkpoint, site, now),
            )
        sql = f"UPDATE sites SET due = {NEXT_DUE}, checkpoint = ? WHERE id = ? AND due IS NOT NULL"
        db.run(sql, checkpoint, site)


def _forget_future_activity(db: Database) -> None:
    """This removes the signs of the wrong clock, so that waits are moved only once."""
    now = db.now()
    with db.checkpoint():
        db.run("DELETE FROM time_series WHERE second > ?", int(time.time()))
        db.run("UPDATE leases SET expires = ? WHERE expires > ?", *[now + LEASE_SECONDS] * 2)
        for column in ("served_at", "moved_at", "stream_limit_until"):
            db.run(f"UPDATE crawl SET {column} = ? WHERE {column} > ?", now, now)
