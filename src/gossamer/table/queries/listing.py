"""URLs in order: sites by their reversed names, then hosts, then paths."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from gossamer.model.urls import Kind
from gossamer.table import meta
from gossamer.table.database import Database
from gossamer.table.layout.conditions import NOT_ABSENT
from gossamer.web.urls.parts import authority_of, hostname_of
from gossamer.web.urls.sites import site_id, sort_name

_STATES = ("waiting", "fetched", "failed", "refused")


class ListedUrl(msgspec.Struct, frozen=True):
    """One URL and its state, as `gossamer ls` prints it."""

    url: str
    state: str
    status: int | None


def urls_under(db: Database, authority: str, path: str) -> Iterator[ListedUrl]:
    """Without a path, subdomains of `authority` match too. An empty one matches every host."""
    hostname = hostname_of(f"//{authority}")
    for site in _sites_under(db, hostname, below=not path):
        hosts = db.of_site(site, "SELECT origin, number FROM hosts WHERE site = ?", site)
        for origin, number in sorted(
            hosts, key=lambda host: (sort_name(hostname_of(host[0])), host[0])
        ):
            own = authority_of(origin) if authority != hostname else hostname_of(origin)
            if own == authority or not authority or (not path and own.endswith(f".{authority}")):
                sql = f"SELECT path, state, status FROM urls WHERE site = ? AND host = ? AND path >= ? AND path < ? AND {NOT_ABSENT} ORDER BY path"
                for rest, state, status in db.of_site(site, sql, site, number, path, f"{path}\x7f"):
                    yield ListedUrl(origin + rest, _STATES[state], status)


def _sites_under(db: Database, hostname: str, *, below: bool) -> Iterator[int]:
    after, end = "", "\x7f"
    if hostname:
        yield site_id(meta.sites(db).site_of(hostname))
        after, end = f"{sort_name(hostname)},", f"{sort_name(hostname)}-"
    sql = "SELECT sort_name, id FROM sites WHERE sort_name > ? AND sort_name < ? ORDER BY sort_name"
    while below and (rows := db.first_rows(sql, after, end, limit=1000)):
        yield from (row[1] for row in rows)
        after = rows[-1][0]


def keys_apart_from_assets(db: Database) -> dict[int, list[int]]:
    """The keys of each site's URLs."""
    keys = defaultdict(list)
    for site, key in db.everywhere(f"SELECT site, key FROM urls WHERE kind <> {Kind.ASSET}"):
        keys[site].append(key)
    return keys
