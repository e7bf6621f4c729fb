"""What a worker reads of the sites that it holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from gossamer.frontier.queues.host import HostState
from gossamer.frontier.site import Memory, StoredSite, Terms
from gossamer.model.counters import Tally
from gossamer.model.urls import Link, Url
from gossamer.table.db.database import Database, Row
from gossamer.table.db.rows import (
    HOST,
    TALLY,
    TERMS,
    URL,
    decode_links,
    host_from,
    terms_from,
    url_from,
)
from gossamer.web.rules import limits
from gossamer.web.rules.scope import Root

_KEYS_WORTH_LOADING = 5000
_BATCHES_AT_ONCE = 20


class Mail(NamedTuple):
    links: list[Link]
    last_batch: int
    more: bool


def load_sites(db: Database, ids: Sequence[int]) -> list[StoredSite]:
    def by_site(select: str) -> Mapping[int, list[Row]]:
        grouped = defaultdict(list)
        for row in db.among(f"{select} site IN", ids):
            grouped[row[0]].append(row[1:])
        return grouped

    waits = "EXISTS (SELECT 1 FROM urls WHERE site = h.site AND host = h.number AND state = 0)"
    hosts = by_site(f"SELECT site, {waits}, {HOST} FROM hosts h WHERE")
    roots = by_site("SELECT site, authority, directory FROM roots WHERE")
    fatal = by_site(f"SELECT site, key FROM suspects WHERE deaths >= {limits.WORKER_DEATHS} AND")
    sites, now = [], db.now()
    select = f"SELECT id, name, left_at, memory, {TERMS}, {TALLY} FROM sites WHERE id IN"
    for site, name, left_at, memory, *rest in db.among(select, ids):
        tally = Tally(*rest[5:])
        keys: list[int] | None = None if tally.known else []
        if 0 < tally.known <= _KEYS_WORTH_LOADING:
            keys = db.column("SELECT key FROM urls WHERE site = ?", site)
        sites.append(
            StoredSite(
                name,
                tally,
                terms_from(tuple(rest[:5])),
                msgspec.msgpack.decode(memory, type=Memory) if memory else Memory(),
                None if left_at is None else max(0.0, now - left_at),
                [Root(*row) for row in roots[site]],
                [host_from(row[1:]) for row in hosts[site]],
                {row[1] for row in hosts[site] if row[0]},
                keys,
                {row[0] for row in fatal[site]},
            )
        )
    return sites


def best_waiting(db: Database, site: int, host: HostState, limit: int) -> list[Url]:
    rows = db.rows(
        f"SELECT {URL} FROM urls WHERE site = ? AND host = ? AND state = 0"
        " ORDER BY score DESC LIMIT ?",
        site,
        host.number,
        limit,
    )
    return [url_from(site, host.origin, row) for row in rows]


def due_again(db: Database, site: int, host: HostState, now: float, limit: int) -> list[Url]:
    sql = f"SELECT {URL} FROM urls WHERE site = ? AND host = ? AND state > 0 AND due <= ? ORDER BY due LIMIT ?"
    return [url_from(site, host.origin, row) for row in db.rows(sql, site, host.number, now, limit)]


def look_up(db: Database, site: int, keys: Sequence[int]) -> dict[int, Url]:
    origin = "(SELECT origin FROM hosts WHERE site = urls.site AND number = urls.host)"
    rows = db.among(f"SELECT {origin}, {URL} FROM urls WHERE site = ? AND key IN", keys, site)
    return {url.key: url for url in (url_from(site, row[0], row[1:]) for row in rows)}


def noticed_sites(db: Database, lease: int, since: int) -> dict[str, Terms]:
    """The sites that have new mail or new orders since a checkpoint."""
    rows = db.rows(f"SELECT name, {TERMS} FROM sites WHERE lease = ? AND notice > ?", lease, since)
    return {row[0]: terms_from(row[1:]) for row in rows}


def read_mail(db: Database, site: int, after: int) -> Mail:
    rows = db.rows(
        "SELECT id, links FROM inbox WHERE site = ? AND id > ? ORDER BY id LIMIT ?",
        site,
        after,
        _BATCHES_AT_ONCE,
    )
    links = [link for _, batch in rows for link in decode_links(batch)]
    return Mail(links, rows[-1][0] if rows else after, len(rows) == _BATCHES_AT_ONCE)
