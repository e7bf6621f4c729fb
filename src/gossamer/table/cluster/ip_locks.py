"""Locks on IP addresses. Workers that share an address get its lock in the order of their requests."""

from collections.abc import Sequence
from typing import NamedTuple

from gossamer.table.database import Database
from gossamer.table.db.connection import Row


class IpLockQueues(NamedTuple):
    """The addresses for which one worker is queued together with others."""

    others_ahead: set[str]
    others_behind: set[str]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "IpLockQueues":
        others_ahead = {address for address, is_ahead in rows if is_ahead}
        return cls(others_ahead, {address for address, _ in rows} - others_ahead)


def request_and_release(
    db: Database, lease: int, request: Sequence[str], release: Sequence[str]
) -> None:
    """An address in both lists goes to the back of its queue.

    As in Lamport's bakery algorithm, a request is at the front until it has its number. Otherwise a
    worker could take a lock while another's earlier request is still uncommitted.
    """
    db.among("DELETE FROM ip_locks WHERE lease = ? AND address IN", release, lease)
    if request:
        db.insert("ip_locks (address, lease, queue_order)", [(a, lease, 0) for a in request])
        db.commit_so_far()
        sql = (
            "UPDATE ip_locks SET queue_order = ? WHERE lease = ? AND queue_order = 0 AND address IN"
        )
        db.among(sql, request, db.sealing.new_ids("last_ip_lock")[0], lease)


def read_queues(db: Database, lease: int) -> list[Row]:
    return db.rows(
        "SELECT own.address, other.queue_order < own.queue_order FROM ip_locks own JOIN ip_locks other"
        " ON other.address = own.address AND other.lease <> own.lease"
        " WHERE own.lease = (SELECT ? WHERE EXISTS (SELECT 1 FROM leases WHERE id <> ?))",
        lease,
        lease,
    )
