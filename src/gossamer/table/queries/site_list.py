"""A page of sites, searched and sorted."""

import msgspec

from gossamer.table.cluster import registry
from gossamer.table.db.database import Database

PAGE = 25
_PREDICTED = "fetched + failed + waiting + unseen"
ORDERS = {
    "site": "name",
    "predicted": _PREDICTED,
    **{name: name for name in ("fetched", "waiting", "failed", "bytes")},
}


class SiteRow(msgspec.Struct):
    """One site's counts and state in the dashboard's list."""

    site: str
    fetched: int
    waiting: int
    failed: int
    bytes: int
    predicted: int
    hold: str | None
    waiting_for: str


class SiteList(msgspec.Struct):
    """One page of the dashboard's list of sites."""

    sites: list[SiteRow]
    more: bool


def list_sites(db: Database, search: str, order: str, *, descending: bool, page: int) -> SiteList:
    """Scans all sites once, because indexes for these sort orders would slow every checkpoint."""
    pattern = (
        "%"
        + "".join(f"!{c}" if c in "%_!" else c for c in search.strip().lower() if c.isprintable())
        + "%"
    )
    where, values = ("AND name LIKE ? ESCAPE '!'", [pattern]) if search else ("", [])
    with db.reachable_shards():
        skipped = page * PAGE if len(db.shards()) == 1 else 0  # any one shard may have the page
        ranked = db.everywhere(
            f"SELECT id, {ORDERS[order]} FROM sites WHERE parent IS NULL {where} ORDER BY 2 {'DESC' * descending}, id LIMIT ? OFFSET ?",
            *(*values, (page + 1) * PAGE + 1 - skipped, skipped),
        )
        in_order = sorted(sorted(ranked), key=lambda row: row[1], reverse=descending)
        ids = [row[0] for row in in_order[page * PAGE - skipped :]]
        parked = "(SELECT max(detail) FROM hosts WHERE site = sites.id AND reason IS NOT NULL)"
        sql = f"SELECT id, name, fetched, waiting, failed, bytes, {_PREDICTED}, hold, ready, lease, {parked} FROM sites WHERE id IN"
        found = {row[0]: row[1:] for row in db.among_everywhere(sql, ids[:PAGE])}
        heartbeats = registry.heartbeats(db)
    sites = []
    for name, fetched, waiting, failed, size, predicted, hold, ready, lease, parked in map(
        found.__getitem__, ids[:PAGE]
    ):
        hold = hold and hold.replace("awaited", "paused")
        if hold or not (waiting or ready):
            wait = ""
        elif not ready:
            wait = f"the next run: {parked}" if parked else "a higher limit or share"
        elif lease in heartbeats:
            wait = heartbeats[lease].waits.get(name, "its turn")
        else:
            wait = "a worker" if heartbeats else "the next run"
        sites.append(
            SiteRow(
                site=name,
                fetched=fetched,
                waiting=waiting,
                failed=failed,
                bytes=size,
                predicted=predicted,
                hold=hold,
                waiting_for=wait,
            )
        )
    return SiteList(sites, len(ids) > PAGE)
