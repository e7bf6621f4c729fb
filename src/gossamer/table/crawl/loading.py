"""The queries with which a worker loads its sites, their URLs and their inboxes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from gossamer.frontier.stored import SavedState, StoredSite
from gossamer.model.counters import Counters
from gossamer.model.sites import HostState, SitePolicy
from gossamer.model.urls import Link, Url
from gossamer.table.db.conditions import NOT_WAITING, TO_REPARSE, WAITING
from gossamer.table.db.database import Database, Row
from gossamer.table.db.rows import (
    COUNTERS,
    HOST,
    POLICY,
    URL,
    decode_links,
    host_from,
    policy_from,
    url_from,
)
from gossamer.web.rules import limits
from gossamer.web.rules.scope import Root

_KEYS_WORTH_LOADING = 5000
_BATCHES_AT_ONCE = 20
_REFERER = (
    "(SELECT h.origin || p.path FROM urls p JOIN hosts h ON h.site = p.site AND h.number = p.host"
    " WHERE p.site = coalesce(urls.parent_site, urls.site) AND p.key = urls.parent)"
)
_decode_saved_state = msgspec.msgpack.Decoder(SavedState).decode


class InboxRead(NamedTuple):
    """The links from one read of a site's inbox, and whether more are waiting."""

    links: list[Link]
    last_batch: int
    more: bool


def load_sites(db: Database, ids: Sequence[int]) -> list[StoredSite]:
    def by_site(select: str) -> Mapping[int, list[Row]]:
        grouped = defaultdict(list)
        for row in db.among(f"{select} site IN", ids):
            grouped[row[0]].append(row[1:])
        return grouped

    waits = f"EXISTS (SELECT 1 FROM urls WHERE site = h.site AND host = h.number AND {WAITING})"
    hosts = by_site(f"SELECT site, {waits}, {HOST} FROM hosts h WHERE")
    roots = by_site("SELECT site, authority, directory FROM roots WHERE")
    crashes = by_site(
        f"SELECT site, key FROM crash_urls WHERE crashes >= {limits.WORKER_DEATHS} AND"
    )
    flagged = f"EXISTS (SELECT 1 FROM urls WHERE site = s.id AND {TO_REPARSE})"
    to_reparse = {
        row[0] for row in db.among(f"SELECT id FROM sites s WHERE {flagged} AND id IN", ids)
    }
    sites, now = [], db.now()
    select = (
        f"SELECT id, name, released_at, saved_state, {POLICY}, {COUNTERS} FROM sites WHERE id IN"
    )
    for site, name, released_at, saved_state, *rest in db.among(select, ids):
        counters = Counters(*rest[5:])
        keys: list[int] | None = None if counters.known else []
        if 0 < counters.known <= _KEYS_WORTH_LOADING:
            keys = db.column("SELECT key FROM urls WHERE site = ?", site)
        sites.append(
            StoredSite(
                name=name,
                counters=counters,
                policy=policy_from(tuple(rest[:5])),
                saved_state=_decode_saved_state(saved_state) if saved_state else SavedState(),
                idle_for=None if released_at is None else max(0.0, now - released_at),
                roots=[Root(*row) for row in roots[site]],
                hosts=[host_from(row[1:]) for row in hosts[site]],
                hosts_with_waiting_urls={row[1] for row in hosts[site] if row[0]},
                keys=keys,
                crash_keys={row[0] for row in crashes[site]},
                has_pages_to_reparse=site in to_reparse,
            )
        )
    return sites


def best_waiting(db: Database, site: int, host: HostState, limit: int) -> list[Url]:
    rows = db.rows(
        f"SELECT {_REFERER}, {URL} FROM urls WHERE site = ? AND host = ? AND {WAITING}"
        " ORDER BY score DESC LIMIT ?",
        site,
        host.number,
        limit,
    )
    return [_with_referer(site, host, row) for row in rows]


def due_again(db: Database, site: int, host: HostState, now: float, limit: int) -> list[Url]:
    sql = f"SELECT {_REFERER}, {URL} FROM urls WHERE site = ? AND host = ? AND {NOT_WAITING} AND due <= ? ORDER BY due LIMIT ?"
    return [_with_referer(site, host, row) for row in db.rows(sql, site, host.number, now, limit)]


def _with_referer(site: int, host: HostState, row: Row) -> Url:
    url = url_from(site, host.origin, row[1:])
    url.referer = row[0] or ""
    return url


def look_up(db: Database, site: int, keys: Sequence[int]) -> dict[int, Url]:
    origin = "(SELECT origin FROM hosts WHERE site = urls.site AND number = urls.host)"
    rows = db.among(f"SELECT {origin}, {URL} FROM urls WHERE site = ? AND key IN", keys, site)
    return {url.key: url for url in (url_from(site, row[0], row[1:]) for row in rows)}


def changed_sites(db: Database, lease: int, since: int) -> dict[str, SitePolicy]:
    """Returns the sites of a lease whose inbox or policy has changed since a checkpoint."""
    rows = db.rows(
        f"SELECT name, {POLICY} FROM sites WHERE lease = ? AND change_seq > ?", lease, since
    )
    return {row[0]: policy_from(row[1:]) for row in rows}


def read_inbox(db: Database, site: int, after: int) -> InboxRead:
    rows = db.rows(
        "SELECT id, links FROM inbox WHERE site = ? AND id > ? ORDER BY id LIMIT ?",
        site,
        after,
        _BATCHES_AT_ONCE,
    )
    links = [link for _, batch in rows for link in decode_links(batch)]
    return InboxRead(links, rows[-1][0] if rows else after, len(rows) == _BATCHES_AT_ONCE)
