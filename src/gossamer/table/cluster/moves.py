"""Sites on their way from one worker to another. Only the `next_owner` of a site may claim it."""

from collections.abc import Collection, Sequence

import msgspec

from gossamer.placement.loads import Move, SiteLoad, WorkerLoad
from gossamer.table.cluster import leases, registry
from gossamer.table.database import Database

_KEPT = 10_000
_LONGEST_MOVE_SECONDS = (
    4.0  # after this, a site that is slow to drain no longer delays the next round
)
_decode_site_loads = msgspec.msgpack.Decoder(list[SiteLoad]).decode


class PastMove(msgspec.Struct, frozen=True):
    """A move of a site between two workers, as `gossamer cluster` shows it."""

    time: float
    site: str
    source: int
    target: int
    reason: str


def current_loads(db: Database, members: Collection[int]) -> list[WorkerLoad]:
    """Returns each worker's load and largest sites, or nothing until all heartbeats reflect the last moves."""
    with db.one_round_trip(), db.transaction(write=False):
        state = db.rows(
            "SELECT moved_at, EXISTS (SELECT 1 FROM sites WHERE next_owner IS NOT NULL) FROM crawl"
        )
        rows = db.among(
            "SELECT id, location, heartbeat, expires, shard, site_loads FROM leases WHERE id IN",
            list(members),
        )
    [(moved_at, is_moving)], workers = state, registry.members_from(rows, db.now())
    is_stale = any(worker.heartbeat.time <= moved_at for worker in workers.values())
    if (is_moving or is_stale) and db.now() < moved_at + _LONGEST_MOVE_SECONDS:
        return []
    return [
        WorkerLoad(
            lease=lease,
            region=workers[lease].location.region,
            load=workers[lease].heartbeat.load,
            site_loads=_decode_site_loads(site_loads),
        )
        for lease, *_, site_loads in sorted(rows)
        if site_loads is not None
    ]


def request(db: Database, lease: int, moves: Sequence[Move]) -> None:
    may_move = (
        "id = ? AND lease = ? AND next_owner IS NULL"
        " AND EXISTS (SELECT 1 FROM leases WHERE id = ? AND ended = 0)"
    )
    last = "(SELECT coalesce(max(id), 0) FROM moves)"
    with leases.renewing(db), db.checkpoint(exclusive=True) as checkpoint:
        leases.renew(db, lease)
        now = db.now()
        for site, source, target, reason in moves:
            db.run(
                "INSERT INTO moves (id, time, site, source, target, reason)"
                f" SELECT {last} + 1, ?, name, ?, ?, ? FROM sites WHERE {may_move}",
                *(now, source, target, reason, site, source, target),
            )
            sql = f"UPDATE sites SET next_owner = ?, change_seq = ? WHERE {may_move}"
            db.run(sql, target, checkpoint, site, source, target)
        db.run(f"DELETE FROM moves WHERE id < {last} - ?", _KEPT)
        db.run(f"UPDATE crawl SET moved_at = ?, last_move = {last}", now)


def recent(db: Database, limit: int) -> list[PastMove]:
    sql = "SELECT time, site, source, target, reason FROM moves ORDER BY id DESC LIMIT ?"
    rows = sorted(db.everywhere(sql, limit), key=lambda row: -row[0])
    return [PastMove(*row) for row in rows[:limit]]
