"""All of a worker's dealings with the table.

They happen one after another, on one thread. So while a row is being read no checkpoint can change
it, and whatever is newer than the row is still in memory.
"""

import asyncio
import time
from collections.abc import Callable
from itertools import islice

from gossamer.frontier.links.router import Router
from gossamer.frontier.recrawl import due
from gossamer.placement.loads import SiteLoad
from gossamer.table.cluster import leases, polling
from gossamer.table.crawl import loading, site_rank
from gossamer.table.db.database import Database
from gossamer.worker.config import WorkerConfig
from gossamer.worker.steps.addresses import Addresses
from gossamer.worker.steps.fetch import Fetcher
from gossamer.worker.steps.record import Recorder
from gossamer.worker.sync.checkpoints import Checkpoints
from gossamer.worker.sync.executor import Line
from gossamer.worker.sync.ip_locks import Turns
from gossamer.worker.sync.leased_sites import Holdings
from gossamer.worker.sync.meter import Meter
from gossamer.worker.sync.quota import Allowance
from gossamer.worker.sync.site_budgets import Rationing

_POLL_SECONDS = 0.2
_QUICK_POLL_SECONDS = 0.03  # while another worker's news is all that we wait for
_QUICK_FOR_SECONDS = 2.0
_HEARTBEAT_SECONDS = 1.0
_FENCE_MARGIN = 1.0
_SITES_AT_ONCE = 200


class Keeper:
    def __init__(
        self,
        db: Database,
        config: WorkerConfig,
        router: Router,
        addresses: Addresses,
        fetcher: Fetcher,
        recorder: Recorder,
        dispatch: Callable[[], None],
    ) -> None:
        self.meter = Meter(router, recorder, config.location.region)
        self._db, self._lease, self._line = db, config.lease, Line(config.lease)
        self._router, self._frontier = router, router.frontier
        self._addresses, self._fetcher, self._dispatch = addresses, fetcher, dispatch
        self._turns = Turns(router.frontier, addresses)
        self._allowance = Allowance(router.frontier, fetcher.client.bandwidth)
        self._holdings = Holdings(db, self._line, config, router)
        self._checkpoints = Checkpoints(db, self._line, config, router, recorder, self._allowance)
        self._nudged = asyncio.Event()
        self._rationing = Rationing(router.frontier.settings)
        self._finishing = self._out_of_tickets = self._others_work = False
        self._in_flight = self._noticed_up_to = self._granted = self._busy_sites = 0
        self._is_alone = False
        self._renewed_at = self._polled_at = self._worked_at = float("-inf")

    def has_room(self, now: float, in_flight: int) -> bool:
        """Whether another request may start before the next checkpoint."""
        checkpoints = self._checkpoints
        return now < self._fetcher.fence and not (
            checkpoints.uploads.error or checkpoints.is_full(in_flight)
        )

    def notice(self, in_flight: int) -> None:
        """Wakes the keeper early if the crawl is held up on the table."""
        self._in_flight = in_flight
        is_pressing = self._checkpoints.is_pressing(idle=self._is_idle())
        if self._router.unsure or self._frontier.low or is_pressing or self._must_poll():
            self._nudged.set()

    def finish(self) -> None:
        self._finishing = True
        self._nudged.set()

    async def run(self) -> None:
        """Returns when no work is left anywhere."""
        loop, checkpoints = asyncio.get_running_loop(), self._checkpoints
        while not self._finishing:
            self._nudged.clear()
            await self._look_up()
            await self._refill()
            is_due = checkpoints.is_due(time.monotonic())
            if committed := is_due or checkpoints.is_pressing(idle=self._is_idle()):
                await self.checkpoint()
            if not await self._exchange(at_once=committed):
                return
            pause = min(self._poll_seconds(), checkpoints.next_at - time.monotonic())
            timer = loop.call_later(max(pause, 0.001), self._nudged.set)
            await self._nudged.wait()
            timer.cancel()

    async def checkpoint(self) -> None:
        async def meanwhile() -> None:
            await self._look_up()
            await self._refill()
            await self._exchange(at_once=False)

        await self._checkpoints.make(meanwhile)

    async def hand_over(self) -> None:
        """Frees its sites at once, also if its launcher is gone."""
        await self._line.call(lambda: leases.end_lease(self._db, self._lease))

    async def _exchange(self, *, at_once: bool) -> bool:
        """Links out, news and links in. False when the crawl is over."""
        await self._checkpoints.forward(now := time.monotonic())
        is_due = at_once or now - self._polled_at >= self._poll_seconds() - 0.005
        if (is_due or self._must_poll()) and not await self._poll():
            return False
        await self._read_mail()
        self._dispatch()
        return True

    def _poll_seconds(self) -> float:
        now = time.monotonic()
        if not self._is_idle():
            self._worked_at = now
        if self._allowance.captures <= 0:
            return _QUICK_POLL_SECONDS
        is_waiting = self._others_work and 0 < now - self._worked_at < _QUICK_FOR_SECONDS
        return _QUICK_POLL_SECONDS if is_waiting or self._turns.is_shared else _POLL_SECONDS

    def _is_idle(self) -> bool:
        return not self._in_flight and self._frontier.next_at is None and not self._turns.is_awaited

    def _must_poll(self) -> bool:
        frontier = self._frontier
        is_starved = bool(frontier.starved) and frontier.permits == 0 and not self._out_of_tickets
        return is_starved or self._addresses.has_new_gates

    async def _look_up(self) -> None:
        asked = {site: site.unsure for site in self._router.unsure if site.unsure}
        self._router.unsure = set()
        if not asked:
            return
        for site in asked:
            site.unsure = []
        keys = {site: [link.key for link in links] for site, links in asked.items()}
        found = await self._line.call(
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
        found = await self._line.call(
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
        found = await self._line.call(
            lambda: [loading.read_inbox(self._db, s.id, s.last_inbox_batch) for s in sites]
        )
        for site, links_by_site in zip(sites, found, strict=True):
            site.last_inbox_batch, site.has_mail = links_by_site.last_batch, links_by_site.more
            self._frontier.journal.touched.add(site)
            for link in links_by_site.links:
                self._router.site_load(site, link)
        self._nudged.set()

    async def _poll(self) -> bool:
        """Tells the table what we need, and learns what is new. False when the crawl is over."""
        frontier, holdings, now = self._frontier, self._holdings, time.monotonic()
        self._polled_at, report, site_loads = now, None, list[SiteLoad]()
        if now - self._renewed_at >= _HEARTBEAT_SECONDS / (4 if holdings.has_changed else 1):
            error, holdings.has_changed = self._checkpoints.uploads.error, False
            report, site_loads = self.meter.report(
                self._in_flight, error, with_offers=not self._is_alone
            )
        takes_sites = not self._finishing and (
            not frontier.spent or frontier.settings.goes_past_max_pages
        )
        request = polling.PollRequest(
            *(self._noticed_up_to, report, site_loads),
            *(self._allowance.tickets_wanted(now), self._granted),
            *self._turns.plan(now),
            free_sites=holdings.room(self._busy_sites) if takes_sites else 0,
        )
        news = await self._line.call(
            lambda: polling.poll(self._db, self._lease, frontier.settings, request)
        )
        if report:
            self._renewed_at, self._fetcher.fence = now, now + leases.LEASE_SECONDS - _FENCE_MARGIN
        self._noticed_up_to, self._granted = news.checkpoint, self._granted + news.permits
        self._busy_sites, self._is_alone = news.busy[self._lease], len(news.members) == 1
        self._out_of_tickets = request.permits > 0 and not news.permits
        self._allowance.receive(news.permits, now)
        others = sum(1 for lease, sites in news.busy.items() if sites and lease != self._lease)
        self._allowance.learn(news.counters, news.room, others + 1)
        self._turns.learn(news.queues, time.monotonic())
        self._others_work = bool(others or news.deferred)
        await holdings.act_on(news, time.monotonic())
        await self._load_due(news.due)
        if not frontier.spent and self._rationing.should_raise(news, self._in_flight, now):
            await self._line.call(
                lambda: site_rank.raise_budget_multiplier(self._db, news.budget_multiplier)
            )
        # A worker that was full has not looked for free sites.
        may_have_work = news.free or news.others_wait or (takes_sites and not request.free_sites)
        has_work = may_have_work or any(news.busy.values()) or self._in_flight
        goes_on = frontier.settings.forever or (news.deferred and not frontier.spent)
        return bool(has_work or goes_on) and not self._allowance.is_spent

    async def _load_due(self, names: list[str]) -> None:
        frontier, now = self._frontier, time.time()
        sites = [site for name in names if (site := frontier.sites.get(name)) and not site.leaving]
        if hosts := [host for site in sites for host in due.hosts_to_fill(frontier, site)]:
            found = await self._line.call(
                lambda: [
                    loading.due_again(self._db, h.site.id, h.state, now, due.AT_ONCE) for h in hosts
                ]
            )
            for host, urls in zip(hosts, found, strict=True):
                due.fill(frontier, host, urls)
