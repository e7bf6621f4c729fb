"""Workers that share an IP address take turns at it, in the order in which they asked."""

from collections.abc import Sequence
from typing import NamedTuple

from gossamer.table.db.database import Database


class IpLockQueues(NamedTuple):
    """The addresses of one lease that another also wants."""

    ahead: set[str]  # another lease comes first
    behind: set[str]


def request_and_release(
    db: Database, lease: int, join: Sequence[str], leave: Sequence[str]
) -> None:
    """An address in both lists goes to the back of its queue."""
    db.among("DELETE FROM ip_locks WHERE lease = ? AND address IN", leave, lease)
    if join:
        queue_order = db.allocate("last_ip_lock")
        db.insert(
            "ip_locks (address, lease, queue_order)",
            [(address, lease, queue_order) for address in join],
        )


def queues(db: Database, lease: int) -> IpLockQueues:
    if db.row("SELECT 1 FROM ip_locks WHERE lease < ? OR lease > ? LIMIT 1", lease, lease) is None:
        return IpLockQueues(set(), set())
    rows = db.rows(
        "SELECT own.address, other.queue_order < own.queue_order FROM ip_locks own JOIN ip_locks other"
        " ON other.address = own.address AND other.lease <> own.lease WHERE own.lease = ?",
        lease,
    )
    ahead = {address for address, is_ahead in rows if is_ahead}
    return IpLockQueues(ahead, {address for address, _ in rows} - ahead)
