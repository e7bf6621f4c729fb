"""Sites on their way from one worker to another. Only the `next_owner` of a site may claim it."""

from collections.abc import Mapping, Sequence

import msgspec

from gossamer.placement.loads import Move, SiteLoad
from gossamer.table.cluster import leases
from gossamer.table.cluster.registry import RegisteredWorker
from gossamer.table.db.database import Database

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


def current_site_loads(
    db: Database, members: Mapping[int, RegisteredWorker]
) -> dict[int, list[SiteLoad]]:
    """Returns each worker's largest sites, or nothing until all heartbeats reflect the last moves."""
    with db.transaction(write=False):
        moved_at = db.value("SELECT moved_at FROM crawl")
        is_moving = db.row("SELECT 1 FROM sites WHERE next_owner IS NOT NULL LIMIT 1") is not None
        is_stale = any(member.heartbeat.time <= moved_at for member in members.values())
        if (is_moving or is_stale) and db.now() < moved_at + _LONGEST_MOVE_SECONDS:
            return {}
        rows = db.rows("SELECT id, site_loads FROM leases WHERE site_loads IS NOT NULL")
    return {lease: _decode_site_loads(site_loads) for lease, site_loads in rows if lease in members}


def request(db: Database, lease: int, moves: Sequence[Move]) -> None:
    sql = (
        "UPDATE sites SET next_owner = ?, change_seq = ? WHERE id = ? AND lease = ? AND next_owner IS NULL"
        " AND EXISTS (SELECT 1 FROM leases WHERE id = ? AND ended = 0) RETURNING name"
    )
    with db.checkpoint() as checkpoint:
        leases.renew(db, lease)
        now = db.now()
        made = [
            (now, name, source, target, reason)
            for site, source, target, reason in moves
            if (name := db.value(sql, target, checkpoint, site, source, target))
        ]
        first = db.allocate("last_move", len(made))
        db.insert(
            "moves (id, time, site, source, target, reason)",
            [(n, *row) for n, row in enumerate(made, first)],
        )
        db.run("DELETE FROM moves WHERE id < ?", first - _KEPT)
        db.run("UPDATE crawl SET moved_at = ?", now)


def recent(db: Database, limit: int) -> list[PastMove]:
    sql = "SELECT time, site, source, target, reason FROM moves ORDER BY id DESC LIMIT ?"
    return [PastMove(*row) for row in db.rows(sql, limit)]
