"""Who may crawl which site. A site names its lease, and only a live lease can commit."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import msgspec

from gossamer.errors import GossamerError
from gossamer.placement.loads import FreeSite, SiteLoad
from gossamer.storage.segments import segment_ids
from gossamer.table.cluster.registry import Heartbeat, WorkerLocation
from gossamer.table.db import meta
from gossamer.table.db.database import Database, overwrite
from gossamer.table.db.rows import encode

LEASE_SECONDS = 6.0


class LeaseLost(GossamerError):
    """The worker's lease has ended, so it may no longer fetch or commit."""

    def __init__(self) -> None:
        super().__init__("this worker was silent for too long, and others have taken its sites")


class Lease(NamedTuple):
    """One worker's right to crawl its sites, which lasts while the worker renews it."""

    id: int
    expires: float
    ended: bool
    store: str


class Issued(msgspec.Struct, frozen=True):
    """The numbers that this table has given to leases."""

    last: int
    skipped: list[tuple[int, int]]  # ranges that were used after the backup that this table is from

    def __contains__(self, lease: int) -> bool:
        return lease <= self.last and not any(low <= lease <= high for low, high in self.skipped)


def open_lease(db: Database, location: WorkerLocation | None = None, store: str = "") -> int:
    with db.checkpoint():
        lease = db.allocate("last_lease")
        db.insert(
            "leases (id, expires, store, location)",
            [(lease, db.now() + LEASE_SECONDS, store, encode(location or WorkerLocation()))],
        )
    return lease


def skip_past(db: Database, number: int) -> None:
    """Makes every later lease's number higher than this one, which the archive already has."""
    with db.transaction():
        if number > (before := issued(db)).last:
            meta.put(db, "skipped_leases", [*before.skipped, (before.last + 1, number)])
            db.run("UPDATE crawl SET last_lease = ?", number)


def issued(db: Database) -> Issued:
    skipped: list[tuple[int, int]] = meta.get(db, "skipped_leases", [], list[tuple[int, int]])
    return Issued(db.value("SELECT last_lease FROM crawl"), skipped)


def renew(db: Database, lease: int) -> None:
    """Within a transaction, this holds the lease's row until the commit."""
    sql = "UPDATE leases SET expires = ? WHERE id = ? AND ended = 0 RETURNING id"
    if not db.rows(sql, db.now() + LEASE_SECONDS, lease):
        raise LeaseLost


def all_leases(db: Database) -> list[Lease]:
    rows = db.rows("SELECT id, expires, ended, store FROM leases ORDER BY id")
    return [
        Lease(id=lease, expires=expires, ended=bool(ended), store=store)
        for lease, expires, ended, store in rows
    ]


def end_lease(db: Database, lease: int) -> None:
    """Frees its sites. Its row stays until its segments have been cleaned up."""
    with db.checkpoint():
        db.run("UPDATE leases SET ended = 1, permits = 0 WHERE id = ?", lease)
        db.run("UPDATE sites SET lease = NULL, released_at = ? WHERE lease = ?", db.now(), lease)
        db.run("UPDATE sites SET next_owner = NULL WHERE next_owner = ?", lease)
        db.run("DELETE FROM ip_locks WHERE lease = ?", lease)


def end_expired(db: Database) -> list[Lease]:
    """Returns every lease that has ended, but is not cleaned up yet."""
    with db.transaction():
        for lease in db.column("SELECT id FROM leases WHERE ended = 0 AND expires <= ?", db.now()):
            end_lease(db, lease)
        return [lease for lease in all_leases(db) if lease.ended]


def committed_lengths(db: Database, lease: int) -> dict[str, int]:
    ids = segment_ids(lease)
    sql = "SELECT name, length FROM segments WHERE id >= ? AND id < ?"
    return dict(db.rows(sql, ids.start, ids.stop))


def forget_lease(db: Database, lease: int) -> None:
    with db.transaction():
        db.run("DELETE FROM leases WHERE id = ? AND ended = 1", lease)


def count_crash(db: Database, site: int, key: int) -> None:
    """Counts a worker's death against the URL that it was parsing."""
    with db.transaction():
        crashes = (
            db.value("SELECT crashes FROM crash_urls WHERE site = ? AND key = ?", site, key) or 0
        )
        rows = [(site, key, crashes + 1)]
        db.insert("crash_urls (site, key, crashes)", rows, overwrite("site, key", "crashes"))


def busy_sites(db: Database) -> dict[int, int]:
    """For each live lease, how many of its sites have work."""
    sql = (
        "SELECT id, (SELECT count(*) FROM sites WHERE lease = leases.id AND ready = 1)"
        " FROM leases WHERE ended = 0"
    )
    return dict(db.rows(sql))


def sites_with_work(db: Database, limit: int) -> int:
    free = db.rows("SELECT 1 FROM sites WHERE ready = 1 AND lease IS NULL LIMIT ?", limit)
    return min(limit, sum(busy_sites(db).values()) + len(free))


def save_heartbeat(
    db: Database, lease: int, heartbeat: Heartbeat, site_loads: Sequence[SiteLoad]
) -> None:
    stamped = msgspec.structs.replace(heartbeat, time=db.now())
    db.run(
        "UPDATE leases SET heartbeat = ?, site_loads = ? WHERE id = ?",
        encode(stamped),
        encode(site_loads),
        lease,
    )


def free_sites(db: Database, limit: int, elsewhere: Sequence[str], *, due: bool) -> list[FreeSite]:
    """Sites with work, no worker and no next owner, the best first. With `due`, revisits count as work.

    `elsewhere` names the regions whose sites are not ours to take.
    """
    select = "SELECT id, waiting + unseen, region, found_by FROM sites WHERE lease IS NULL AND next_owner IS NULL"
    select += " AND coalesce(region, '') <> ?" * len(elsewhere)
    order = "priority DESC, rank DESC, waiting DESC, change_seq"
    ready = db.rows(f"{select} AND ready = 1 ORDER BY {order} LIMIT ?", *elsewhere, limit)
    again = (
        db.rows(f"{select} AND due <= ? ORDER BY due LIMIT ?", *elsewhere, db.now(), limit)
        if due
        else []
    )
    in_turn = dict.fromkeys(chain.from_iterable(zip_longest(again, ready)))
    return [FreeSite(*row) for row in in_turn if row][:limit]


def moved_to(db: Database, lease: int) -> list[int]:
    return db.column("SELECT id FROM sites WHERE next_owner = ? AND lease IS NULL", lease)


def claim(db: Database, lease: int, region: str, sites: list[int]) -> list[int]:
    if moved_to(db, lease):
        db.run("UPDATE crawl SET moved_at = ?", db.now())
    sql = "UPDATE sites SET lease = ?, region = ?, next_owner = NULL WHERE lease IS NULL AND coalesce(next_owner, ?) = ? AND id IN"
    db.among(sql, sites, lease, region, lease, lease)
    return [
        row[0] for row in db.among("SELECT id FROM sites WHERE lease = ? AND id IN", sites, lease)
    ]


def exchange_permits(db: Database, lease: int, change: int, granted: int, max_pages: int) -> int:
    """Grants up to `change` of the page permits that are left or, if negative, takes some back.

    `granted` is the sum of the answers that the worker has received, so a repeated call is harmless.
    """
    if (
        unacknowledged := db.value("SELECT permits_granted FROM leases WHERE id = ?", lease)
        - granted
    ):
        return int(unacknowledged)
    if change > 0:
        held, leases = db.rows("SELECT sum(permits), count(*) FROM leases WHERE ended = 0")[0]
        left = max(0, max_pages - db.value("SELECT pages FROM crawl") - int(held))
        change = min(change, -(-left // leases))
    db.run(
        "UPDATE leases SET permits = permits + ?, permits_granted = permits_granted + ? WHERE id = ?",
        change,
        change,
        lease,
    )
    return change
