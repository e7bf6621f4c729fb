"""Asks for another attempt at URLs that the user names, whether or not the crawl is running."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from gossamer.model.urls import Flag, Link
from gossamer.table.crawl import inbox
from gossamer.table.database import Database
from gossamer.table.layout.conditions import FAILED_OR_REFUSED, WAITING
from gossamer.web.urls.sites import Sites, site_id

_PARKED = "host IN (SELECT number FROM hosts WHERE site = urls.site AND reason IS NOT NULL)"
_MISSING = f"({FAILED_OR_REFUSED} OR {WAITING} AND {_PARKED})"


def retry(db: Database, sites: Sites, links: Iterable[Link]) -> int:
    """Returns how many of the URLs had failed, were refused, or waited at a parked host."""
    with db.reading_available():
        sql = "SELECT id FROM sites WHERE failed + refused > 0 UNION SELECT site FROM hosts WHERE reason IS NOT NULL"
        with_failures = {row[0] for row in db.everywhere(sql)}
    named: dict[int, dict[int, Link]] = defaultdict(dict)
    for link in links if with_failures else ():
        if (site := site_id(sites.site_of_url(link.url))) in with_failures:
            named[site][link.key] = link
    with db.changing_sites():
        return sum(
            db.apply_to_sites(named, lambda own, ids: _retry(own, {s: named[s] for s in ids}))
        )


def _retry(db: Database, named: dict[int, dict[int, Link]]) -> int:
    outgoing = {}
    with db.checkpoint() as checkpoint:
        for site, by_key in named.items():
            sql = f"SELECT key FROM urls WHERE site = ? AND {_MISSING} AND key IN"
            if keys := [row[0] for row in db.among(sql, list(by_key), site)]:
                db.among("DELETE FROM crash_urls WHERE site = ? AND key IN", keys, site)
                outgoing[site] = [
                    replace(by_key[key], flags=by_key[key].flags | Flag.RETRY) for key in keys
                ]
        inbox.deliver(db, checkpoint, outgoing, list(outgoing))
    return sum(map(len, outgoing.values()))
