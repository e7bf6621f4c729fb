"""Who may crawl which site. A site names its lease, and only a live lease can commit."""

from itertools import chain, zip_longest
from typing import NamedTuple

import msgspec

from gossamer.archive.segments import segment_ids
from gossamer.errors import GossamerError
from gossamer.table.database import Database, overwrite

LEASE_SECONDS = 6.0


class LeaseLost(GossamerError):
    def __init__(self) -> None:
        super().__init__("this worker was silent for too long, and others have taken its sites")


class Lease(NamedTuple):
    id: int
    expires: float
    ended: bool


class Report(msgspec.Struct):
    """What a worker says of itself with each heartbeat."""

    in_flight: int = 0
    waits: dict[str, str] = {}  # what its largest sites are waiting for


def open_lease(db: Database) -> int:
    with db.checkpoint():
        lease = db.allocate("last_lease")
        db.insert("leases (id, expires)", [(lease, db.now() + LEASE_SECONDS)])
    return lease


def renew(db: Database, lease: int) -> None:
    """Within a transaction, this holds the lease's row until the commit."""
    sql = "UPDATE leases SET expires = ? WHERE id = ? AND ended = 0 RETURNING id"
    if not db.rows(sql, db.now() + LEASE_SECONDS, lease):
        raise LeaseLost


def all_leases(db: Database) -> list[Lease]:
    rows = db.rows("SELECT id, expires, ended FROM leases ORDER BY id")
    return [Lease(lease, expires, bool(ended)) for lease, expires, ended in rows]


def end_lease(db: Database, lease: int) -> None:
    """Frees its sites. Its row stays until its segments have been tidied."""
    with db.checkpoint():
        db.run("UPDATE leases SET ended = 1, tickets = 0 WHERE id = ?", lease)
        db.run("UPDATE sites SET lease = NULL, left_at = ? WHERE lease = ?", db.now(), lease)
        db.run("DELETE FROM turns WHERE lease = ?", lease)


def committed_lengths(db: Database, lease: int) -> dict[str, int]:
    ids = segment_ids(lease)
    sql = "SELECT name, length FROM segments WHERE id >= ? AND id < ?"
    return dict(db.rows(sql, ids.start, ids.stop))


def forget_lease(db: Database, lease: int) -> None:
    with db.transaction():
        db.run("DELETE FROM leases WHERE id = ? AND ended = 1", lease)


def suspect(db: Database, site: int, key: int) -> None:
    """Notes the URL that a worker was reading when it died."""
    with db.transaction():
        deaths = db.value("SELECT deaths FROM suspects WHERE site = ? AND key = ?", site, key) or 0
        rows = [(site, key, deaths + 1)]
        db.insert("suspects (site, key, deaths)", rows, overwrite("site, key", "deaths"))


def report(db: Database, lease: int, news: Report) -> None:
    db.run("UPDATE leases SET report = ? WHERE id = ?", msgspec.msgpack.encode(news), lease)


def reports(db: Database) -> dict[int, Report]:
    """Of the workers that are alive."""
    rows = db.rows("SELECT id, report FROM leases WHERE ended = 0 AND expires > ?", db.now())
    return {
        lease: msgspec.msgpack.decode(blob, type=Report) if blob else Report()
        for lease, blob in rows
    }


def free_sites(db: Database, limit: int, *, due: bool = False) -> list[int]:
    """Sites with work and no worker, the best first. With `due`, revisits count as work."""
    sql = "SELECT id FROM sites WHERE ready = 1 AND lease IS NULL ORDER BY priority DESC, standing DESC, notice LIMIT ?"
    ready = db.column(sql, limit)
    if not due:
        return ready
    again = db.column(
        "SELECT id FROM sites WHERE due <= ? AND lease IS NULL ORDER BY due LIMIT ?",
        db.now(),
        limit,
    )
    in_turn = chain.from_iterable(zip_longest(again, ready))
    return [site for site in dict.fromkeys(in_turn) if site is not None][:limit]


def busy_sites(db: Database) -> dict[int, int]:
    """For each live lease, how many of its sites have work."""
    sql = (
        "SELECT id, (SELECT count(*) FROM sites WHERE lease = leases.id AND ready = 1)"
        " FROM leases WHERE ended = 0"
    )
    return dict(db.rows(sql))


def claim(db: Database, lease: int, sites: list[int]) -> list[int]:
    sql = "UPDATE sites SET lease = ? WHERE lease IS NULL AND id IN"
    db.among(sql, sites, lease)
    return [
        row[0] for row in db.among("SELECT id FROM sites WHERE lease = ? AND id IN", sites, lease)
    ]


def sites_with_work(db: Database, limit: int) -> int:
    leased = sum(busy_sites(db).values())
    return min(limit, leased + len(free_sites(db, limit)))


def trade_tickets(db: Database, lease: int, change: int, max_pages: int) -> int:
    """Takes up to `change` of the pages that nobody has a ticket for, or gives some back."""
    if change > 0:
        held, leases = db.row("SELECT sum(tickets), count(*) FROM leases WHERE ended = 0") or (0, 1)
        left = max(0, max_pages - db.value("SELECT pages FROM crawl") - int(held))
        change = min(change, -(-left // leases))
    db.run("UPDATE leases SET tickets = tickets + ? WHERE id = ?", change, lease)
    return change
