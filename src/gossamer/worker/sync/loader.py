"""Reads from the table the URLs and links that the frontier needs."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.needs import (
    LinksToMerge,
    PagesToReparse,
    Refill,
    SkippedUrls,
    UnrenderedPages,
)
from gossamer.frontier.queues.host import REVISITS_AT_ONCE
from gossamer.frontier.site import Host, Site
from gossamer.model.reasons import Reason
from gossamer.model.urls import Flag, State
from gossamer.table.cluster import partitions
from gossamer.table.crawl import link_log, loading, reparsing
from gossamer.table.crawl.loading import InboxQuery, QueueHead
from gossamer.worker.steps.reparse import Reparser, StoredPage
from gossamer.worker.sync.table_client import TableClient

_SITES_AT_ONCE = 200
_PAGES_AT_ONCE = 500
_SKIPPED_AT_ONCE = 2000


class Loader:
    """Fills the frontier from the table."""

    def __init__(self, table: TableClient, frontier: Frontier, reparser: Reparser) -> None:
        self._to_reparse = reparser.queue
        self._table, self._frontier = table, frontier
        self._needs = frontier.needs

    @property
    def is_needed(self) -> bool:
        kinds = self._needs.kinds()
        is_full = kinds == [PagesToReparse] and len(self._to_reparse) >= _PAGES_AT_ONCE
        return bool(self._frontier.has_lookups or (kinds and not is_full))

    async def serve_needs(self) -> None:
        """Does a part of each kind of work, as the lease must be renewed in between."""
        needs = self._needs
        for merge in needs.oldest(LinksToMerge, 1):
            await self._merge_deferred(merge.site)
        await self._check_seen()
        if refills := needs.oldest(Refill, _SITES_AT_ONCE):
            await self._refill(refills)
        for skipped in needs.oldest(SkippedUrls, 1):
            await self._requeue_skipped(skipped.site)
        for unrendered in needs.oldest(UnrenderedPages, 1):
            await self._review_unrendered(unrendered.site)
        await self._load_pages_to_reparse()

    async def _merge_deferred(self, site: Site) -> None:
        """Takes one bucket of a site's deferred links, for `_check_seen` to look up."""
        deferred = site.deferred
        if site.is_stopping or (bucket := deferred.bucket_to_merge(site.counters.known)) is None:
            self._needs.discard(LinksToMerge(site))
            return
        after = deferred.read_up_to.get(bucket, 0)
        links, last_id = await self._table.call(
            lambda db: link_log.read(db, site.id, bucket, after)
        )
        deferred.note_merged(bucket, last_id)
        self._frontier.journal.routed_links += len(links)
        self._frontier.receive(site, links)

    async def _check_seen(self) -> None:
        """Looks up the links for which memory could not tell whether they are new."""
        if not (pending := self._frontier.take_lookups()):
            return
        wanted = defaultdict[int, set[int]](set)  # a worker may hold two partitions of one site
        for site, links in pending.items():
            wanted[site.id].update(link.key for link in links)
        keys = {site: sorted(own) for site, own in wanted.items()}
        found = await self._table.call(lambda db: loading.look_up_many(db, keys))
        for site, links in pending.items():
            self._frontier.resolve_lookups(site, links, found[site.id])

    async def _refill(self, refills: Sequence[Refill]) -> None:
        frontier = self._frontier
        # Rows that are already in memory come back too, so the limit allows for them.
        limits = {need.host: frontier.head_length + need.host.queue.loaded_urls for need in refills}
        heads = [_head_of(host, limit) for host, limit in limits.items()]
        found = await self._table.call(lambda db: loading.best_waiting(db, heads))
        for (host, limit), urls in zip(limits.items(), found, strict=True):
            frontier.refill(host, urls, has_more=len(urls) == limit)
        for need in refills:
            self._needs.discard(need)

    async def _load_pages_to_reparse(self) -> None:
        began = time.monotonic()
        for need in self._needs.oldest(PagesToReparse, _SITES_AT_ONCE):
            site = need.site
            # Each site takes round trips of its own, and the lease must be renewed in between.
            if len(self._to_reparse) >= _PAGES_AT_ONCE or time.monotonic() - began > 0.5:
                return
            if not (site.policy.hold or site.is_stopping):
                await self._load_flagged(site)
            if site.policy.hold or site.is_stopping or not site.reparse.has_more:
                self._needs.discard(need)

    async def _load_flagged(self, site: Site) -> None:
        cursor = site.reparse
        flagged = await self._table.call(
            lambda db: reparsing.next_flagged(db, site.id, cursor.after, _PAGES_AT_ONCE)
        )
        cursor.has_more = len(flagged) == _PAGES_AT_ONCE
        for row, stored in flagged:
            cursor.after, url = row.key, site.urls.loaded.get(row.key, row)
            is_ready = url.state != State.WAITING and cursor.is_committed(url.key)
            if url.flags & Flag.REPARSE and is_ready and not url.active and site.owns(url):
                site.urls.load(url)
                url.active = True
                cursor.loaded += 1
                self._to_reparse.append(StoredPage(host=site.hosts.of(url), url=url, stored=stored))

    async def _requeue_skipped(self, site: Site) -> None:
        """Queues again the URLs that --lean skipped by a rule which has been undone since."""
        frontier = self._frontier
        if not (undone := site.learner.table.to_requeue):
            frontier.needs.discard(SkippedUrls(site))
            return
        rule, after = next(iter(undone.items()))
        stored = await self._table.call(
            lambda db: loading.skipped_by(db, site.id, rule, after, _SKIPPED_AT_ONCE)
        )
        loaded = site.urls.loaded
        for url in (*loaded.values(), *(row for row in stored if row.key not in loaded)):
            if (url.reason, url.detail) == (Reason.LEAN, rule):
                url.flags &= ~Flag.DEMOTED
                frontier.set_state(site, url, State.WAITING)
                frontier.enqueue(site.hosts.of(url), url)
        if len(stored) == _SKIPPED_AT_ONCE:
            undone[rule] = stored[-1].key
        elif rule in undone:
            site.learner.table.note_requeued(rule)

    async def _review_unrendered(self, site: Site) -> None:
        """Has the pages reparsed whose pattern has turned out to need rendering."""
        frontier = self._frontier
        is_whole = not (site.is_stopping or site.partition)  # a split site is merged first
        if not (is_whole and site.rendering and (patterns := site.rendering.to_review)):
            frontier.needs.discard(UnrenderedPages(site))
            return
        pattern, after = next(iter(patterns.items()))
        stored = await self._table.call(
            lambda db: loading.unrendered_pages(db, site.id, after, _SKIPPED_AT_ONCE)
        )
        if patterns[pattern] != after:  # another gain has started the review anew
            return
        loaded = site.urls.loaded
        in_memory = list(loaded.values()) if after is None else []
        for url in (*in_memory, *(loaded.get(row.key, row) for row in stored)):
            if url.flags & Flag.RENDER_SKIPPED and site.rendering.has_pattern(url.url, pattern):
                frontier.request_reparse(site, url)
        if len(stored) == _SKIPPED_AT_ONCE:
            patterns[pattern] = stored[-1].key
        else:
            del patterns[pattern]

    async def read_inboxes(self) -> bool:
        """Takes in seeds, and links from other workers. Returns whether it read any inbox."""
        unread = (site for site in self._frontier.sites.values() if site.inbox.has_unread)
        if not (sites := [site for site in unread if not site.is_stopping][:_SITES_AT_ONCE]):
            return False
        queries = [InboxQuery(s.id, s.inbox.last_batch, _inbox_condition(s)) for s in sites]
        found = await self._table.call(lambda db: loading.read_inboxes(db, queries))
        for site, read in zip(sites, found, strict=True):
            site.inbox.last_batch, site.inbox.has_unread = read.last_batch, read.more
            site.inbox.reads += 1
            self._frontier.receive(site, read.messages)
        return True

    async def load_revisits(self, site_names: Collection[str]) -> None:
        frontier, now, hosts = self._frontier, time.time(), []
        if frontier.settings.forever:  # only a site's own row says when it has revisits
            split = (name for name, site in frontier.sites.items() if site.partition)
            site_names = {*site_names, *split}
        for name in site_names:
            if (site := frontier.sites.get(name)) and not site.is_stopping:
                frontier.unpark_due_hosts(site)
                hosts += [host for host in site.hosts if host.has_room_for_revisits]
        if not hosts:
            return
        heads = [_head_of(host, REVISITS_AT_ONCE) for host in hosts]
        found = await self._table.call(lambda db: loading.due_again(db, heads, now))
        for host, urls in zip(hosts, found, strict=True):
            frontier.add_revisits(host, urls)


def _head_of(host: Host, limit: int) -> QueueHead:
    part, slots = host.site.partition, None
    if part and part.owner_of_host(host.origin) is None:
        slots = part.split.slots_of(part.number)
    return QueueHead(host.site.id, host.state, limit, slots)


def _inbox_condition(site: Site) -> str:
    part = site.partition
    return partitions.inbox_condition(part.split, part.number) if part else "1 = 1"
