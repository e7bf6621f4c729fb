"""Locks on IP addresses. Workers that share an address get its lock in the order of their requests."""

from collections.abc import Sequence
from typing import NamedTuple

from gossamer.table.db.database import Database


class IpLockQueues(NamedTuple):
    """The addresses for which one worker is queued together with others."""

    others_ahead: set[str]
    others_behind: set[str]


def request_and_release(
    db: Database, lease: int, request: Sequence[str], release: Sequence[str]
) -> None:
    """An address in both lists goes to the back of its queue."""
    db.among("DELETE FROM ip_locks WHERE lease = ? AND address IN", release, lease)
    if request:
        queue_order = db.allocate("last_ip_lock")
        db.insert(
            "ip_locks (address, lease, queue_order)",
            [(address, lease, queue_order) for address in request],
        )


def queues(db: Database, lease: int) -> IpLockQueues:
    if db.row("SELECT 1 FROM ip_locks WHERE lease < ? OR lease > ? LIMIT 1", lease, lease) is None:
        return IpLockQueues(set(), set())
    rows = db.rows(
        "SELECT own.address, other.queue_order < own.queue_order FROM ip_locks own JOIN ip_locks other"
        " ON other.address = own.address AND other.lease <> own.lease WHERE own.lease = ?",
        lease,
    )
    others_ahead = {address for address, is_ahead in rows if is_ahead}
    return IpLockQueues(others_ahead, {address for address, _ in rows} - others_ahead)
