"""All of a worker's dealings with the table.

They happen one after another, on one thread. So while a row is being read no checkpoint can change
it, and whatever is newer than the row is still in memory.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from heapq import nlargest
from itertools import islice
from typing import TypeVar

from gossamer.frontier import rechecks
from gossamer.frontier.journal import Journal
from gossamer.frontier.router import Router
from gossamer.frontier.waits import waiting_for
from gossamer.table import leases, loading, polling, standing
from gossamer.table.commit import commit
from gossamer.table.database import Database
from gossamer.worker import holdings
from gossamer.worker.addresses import Addresses
from gossamer.worker.allowance import Allowance
from gossamer.worker.fetcher import Fetcher
from gossamer.worker.level import Rationing
from gossamer.worker.orders import Orders
from gossamer.worker.recorder import Recorder
from gossamer.worker.turns import Turns

Result = TypeVar("Result")

CHECKPOINT_SECONDS = 0.5
_POLL_SECONDS = 0.2
_QUICK_POLL_SECONDS = 0.03  # while another worker's news is all that we wait for
_HEARTBEAT_SECONDS = 1.0
_FENCE_MARGIN = 1.0
_MOST_UNWRITTEN = 64 << 20
_SITES_AT_ONCE = 200


class Keeper:
    def __init__(
        self,
        db: Database,
        orders: Orders,
        router: Router,
        addresses: Addresses,
        fetcher: Fetcher,
        recorder: Recorder,
        dispatch: Callable[[], None],
    ) -> None:
        self._db, self._lease, self._store = db, orders.lease, orders.home.open_store()
        self._router, self._frontier = router, router.frontier
        self._addresses, self._fetcher, self._recorder = addresses, fetcher, recorder
        self._dispatch = dispatch
        self._thread = ThreadPoolExecutor(1)
        self._turns = Turns(router.frontier, addresses)
        self._allowance = Allowance(router.frontier, fetcher.client.bandwidth)
        self._nudged = asyncio.Event()
        self._rationing = Rationing(router.frontier.settings)
        self._finishing = self._out_of_tickets = self._others_work = False
        self._in_flight = self._noticed_up_to = 0
        self._committed_at = self._renewed_at = self._polled_at = float("-inf")

    def has_room(self, now: float) -> bool:
        """Whether another request may start before the next checkpoint."""
        return now < self._fetcher.fence and not self._is_full()

    def notice(self, in_flight: int) -> None:
        """Wakes the keeper early if the crawl is held up on the table."""
        self._in_flight = in_flight
        if self._router.unsure or self._frontier.low or self._must_commit() or self._must_poll():
            self._nudged.set()

    def finish(self) -> None:
        self._finishing = True
        self._nudged.set()

    async def run(self) -> None:
        """Returns when no work is left anywhere."""
        loop = asyncio.get_running_loop()
        while not self._finishing:
            self._nudged.clear()
            await self._look_up()
            await self._refill()
            is_due = time.monotonic() - self._committed_at >= CHECKPOINT_SECONDS
            if committed := is_due or self._must_commit():
                await self.checkpoint()
            is_waiting = (self._is_idle() and self._others_work) or self._turns.is_shared
            pause = _QUICK_POLL_SECONDS if is_waiting else _POLL_SECONDS
            is_due = time.monotonic() - self._polled_at >= pause - 0.005
            if (is_due or committed or self._must_poll()) and not await self._poll():
                return
            await self._read_mail()
            self._dispatch()
            pause = min(pause, self._committed_at + CHECKPOINT_SECONDS - time.monotonic())
            timer = loop.call_later(max(pause, 0.001), self._nudged.set)
            await self._nudged.wait()
            timer.cancel()

    async def checkpoint(self) -> None:
        frontier, now = self._frontier, time.monotonic()
        self._committed_at = now
        released = {site for site in frontier.sites.values() if holdings.is_done_with(site, now)}
        if not (frontier.journal.touched or released):
            return
        journal, frontier.journal = frontier.journal, Journal()
        written = {site: list(site.changed_urls.values()) for site in journal.touched | released}
        for site, urls in written.items():
            if site.unsure:
                # Their page is about to count as done, so they must not live in memory alone.
                journal.outgoing[site.name] += site.unsure
                site.unsure = []
            # One that leaves on new terms may have work under them.
            busy = site.leaving or frontier.is_busy(site)
            site.idle_since = None if busy else site.idle_since or now
            if busy and not site.leaving:
                released.discard(site)
            journal.close_site(
                site,
                list(map(frontier.score, urls)),
                busy=busy,
                released=site in released,
                needs=None if busy else frontier.level_needed(site),
            )
        for site in released:
            frontier.drop(site)
        growths, downloaded = self._recorder.writer.take(), self._recorder.uncommitted_bytes

        def write() -> None:
            # Bytes before rows: a row must never point at bytes that a power cut could lose.
            for growth in growths:
                self._store.write(growth.name, growth.pieces)
            commit(self._db, self._lease, journal, "", growths, frontier.settings)

        await self._call(write)
        self._fetcher.fence = now + leases.LEASE_SECONDS - _FENCE_MARGIN
        self._recorder.uncommitted_bytes -= downloaded
        self._allowance.bytes -= downloaded
        for site, urls in written.items():
            for url in urls:
                site.let_go(url)
            for host in {site.host_of(url) for url in urls if url.active}:
                for url in frontier.spill(host):
                    self._router.credit.open(site.name, url)

    def _is_idle(self) -> bool:
        return not self._in_flight and self._frontier.next_at is None

    def _is_full(self) -> bool:
        recorder = self._recorder
        is_over = recorder.uncommitted_bytes >= self._allowance.bytes
        return is_over or recorder.writer.unwritten > _MOST_UNWRITTEN

    def _must_commit(self) -> bool:
        journal = self._frontier.journal
        return bool(journal.touched) and (journal.urgent or self._is_full() or self._is_idle())

    def _must_poll(self) -> bool:
        frontier = self._frontier
        is_starved = bool(frontier.starved) and frontier.tickets == 0 and not self._out_of_tickets
        return is_starved or self._addresses.has_new_gates

    async def _call(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def _look_up(self) -> None:
        asked = {site: site.unsure for site in self._router.unsure if site.unsure}
        self._router.unsure = set()
        if not asked:
            return
        for site in asked:
            site.unsure = []
        keys = {site: [link.key for link in links] for site, links in asked.items()}
        found = await self._call(
            lambda: {s: loading.look_up(self._db, s.id, keys[s]) for s in keys}
        )
        for site, links in asked.items():
            self._router.settle_unsure(site, links, found[site])
        self._dispatch()

    async def _refill(self) -> None:
        frontier = self._frontier
        if not frontier.low:
            return
        # Rows that are in memory already come back too, so the limit allows for them.
        limits = {
            host: frontier.head_length + host.live for host in islice(frontier.low, _SITES_AT_ONCE)
        }
        found = await self._call(
            lambda: [
                loading.best_waiting(self._db, h.site.id, h.state, n) for h, n in limits.items()
            ]
        )
        for (host, limit), urls in zip(limits.items(), found, strict=True):
            frontier.refill(host, urls, len(urls) == limit)
        frontier.low.difference_update(limits)
        self._dispatch()

    async def _read_mail(self) -> None:
        with_mail = (site for site in self._frontier.sites.values() if site.has_mail)
        if not (sites := [site for site in with_mail if not site.leaving][:_SITES_AT_ONCE]):
            return
        found = await self._call(
            lambda: [loading.read_mail(self._db, s.id, s.mail_read) for s in sites]
        )
        for site, mail in zip(sites, found, strict=True):
            site.mail_read, site.has_mail = mail.last_batch, mail.more
            self._frontier.journal.touched.add(site)
            for link in mail.links:
                self._router.offer(site, link)
        self._nudged.set()

    async def _poll(self) -> bool:
        """Tells the table what we need, and learns what is new. False when the crawl is over."""
        frontier, now = self._frontier, time.monotonic()
        self._polled_at = now
        beats = now - self._renewed_at >= _HEARTBEAT_SECONDS
        takes_sites = not frontier.spent or frontier.settings.goes_past_max_pages
        request = polling.Request(
            self._noticed_up_to,
            self._report() if beats else None,
            self._allowance.tickets_wanted(now),
            *self._turns.plan(now),
            free_sites=holdings.most_sites(frontier) if takes_sites else 0,
        )
        news = await self._call(
            lambda: polling.poll(self._db, self._lease, frontier.settings, request)
        )
        if beats:
            self._renewed_at, self._fetcher.fence = now, now + leases.LEASE_SECONDS - _FENCE_MARGIN
        self._noticed_up_to = news.checkpoint
        self._out_of_tickets = request.tickets > 0 and not news.tickets
        self._allowance.receive(news.tickets, now)
        others = sum(1 for lease, sites in news.busy.items() if sites and lease != self._lease)
        self._allowance.learn(news.tally, others + 1)
        self._turns.learn(news.queues, time.monotonic())
        self._others_work = bool(others or news.deferred)
        holdings.learn(frontier, news)
        await self._load_due(news.due)
        if not frontier.spent and self._rationing.should_raise(news, self._in_flight, now):
            await self._call(lambda: standing.raise_level(self._db, news.level))
        wanted = holdings.to_claim(frontier, self._lease, news.busy, len(news.free))
        if wanted > 0:
            await self._claim(news.free[:wanted])
        elif wanted < 0 and beats:
            holdings.shed(frontier, -wanted)
        has_work = news.free or any(news.busy.values()) or self._in_flight
        goes_on = frontier.settings.forever or (news.deferred and not frontier.spent)
        return bool(has_work or goes_on) and not self._allowance.is_spent

    async def _load_due(self, names: list[str]) -> None:
        frontier, now = self._frontier, time.time()
        sites = [site for name in names if (site := frontier.sites.get(name)) and not site.leaving]
        if hosts := [host for site in sites for host in rechecks.hosts_to_fill(frontier, site)]:
            found = await self._call(
                lambda: [
                    loading.due_again(self._db, h.site.id, h.state, now, rechecks.AT_ONCE)
                    for h in hosts
                ]
            )
            for host, urls in zip(hosts, found, strict=True):
                rechecks.fill(frontier, host, urls)

    async def _claim(self, sites: list[int]) -> None:
        for stored in await self._call(lambda: polling.take_on(self._db, self._lease, sites)):
            self._frontier.adopt(stored)
            self._router.count_seen(len(stored.keys or ()))

    def _report(self) -> leases.Report:
        frontier = self._frontier
        largest = nlargest(20, frontier.sites.values(), key=lambda site: site.stored.waiting)
        waits = {
            site.name: waiting_for(frontier, site) for site in filter(frontier.is_busy, largest)
        }
        return leases.Report(self._in_flight, waits)
