"""Workers that share an IP address take turns at it, in the order in which they asked."""

from collections.abc import Sequence
from typing import NamedTuple

from gossamer.table.db.database import Database


class Queues(NamedTuple):
    """The addresses of one lease that another also wants."""

    ahead: set[str]  # another lease comes first
    behind: set[str]


def join_and_leave(db: Database, lease: int, join: Sequence[str], leave: Sequence[str]) -> None:
    """An address in both lists goes to the back of its queue."""
    db.among("DELETE FROM turns WHERE lease = ? AND address IN", leave, lease)
    if join:
        ticket = db.allocate("last_turn")
        db.insert("turns (address, lease, ticket)", [(address, lease, ticket) for address in join])


def queues(db: Database, lease: int) -> Queues:
    if db.row("SELECT 1 FROM turns WHERE lease < ? OR lease > ? LIMIT 1", lease, lease) is None:
        return Queues(set(), set())
    rows = db.rows(
        "SELECT own.address, other.ticket < own.ticket FROM turns own JOIN turns other"
        " ON other.address = own.address AND other.lease <> own.lease WHERE own.lease = ?",
        lease,
    )
    ahead = {address for address, is_ahead in rows if is_ahead}
    return Queues(ahead, {address for address, _ in rows} - ahead)
