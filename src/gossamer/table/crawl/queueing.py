"""Queues links from outside a worker. Unlike seeds, they widen no scope and are not trusted."""

from collections import defaultdict
from collections.abc import Iterable

from gossamer.model.urls import Link
from gossamer.table import meta
from gossamer.table.crawl.deliveries import Deliveries, Delivery
from gossamer.table.database import Database
from gossamer.table.shards.locator import ShardLocator


def queue_links(db: Database, links: Iterable[Link]) -> None:
    sites, by_site = meta.sites(db), defaultdict(list)
    for link in links:
        by_site[sites.site_of_url(link.url)].append(link)
    delivery = Delivery({name: [*own] for name, own in by_site.items()})
    with db.one_round_trip(), db.transaction(write=False):
        deliveries = Deliveries(db, ShardLocator(db), delivery.sites(), None)
    deliveries.add(delivery)
    with db.one_round_trip(), db.checkpoint() as checkpoint:
        deliveries.write(checkpoint)
