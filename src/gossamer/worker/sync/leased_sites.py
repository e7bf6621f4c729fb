"""Which sites a worker takes on, and which it lets go. The oldest worker also plans the moves."""

import threading
import time
from contextlib import closing, suppress

from gossamer.errors import GossamerError
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.links.router import Router
from gossamer.frontier.site import Site
from gossamer.placement import claims, rounds
from gossamer.placement.loads import WorkerLoad
from gossamer.table.cluster import cleanup, leases, moves, polling
from gossamer.table.cluster.polling import PollResult
from gossamer.table.cluster.registry import RegisteredWorker
from gossamer.table.db.database import Database
from gossamer.worker.config import WorkerConfig
from gossamer.worker.sync.executor import Line

_LINGER_SECONDS = 5.0  # an idle site often gets new links soon
_CLAIMED_AT_ONCE = 500
_ROUND_SECONDS = 0.5
_OVERDUE_SECONDS = 0.1
_SILENT_SECONDS = 3.0  # a worker that has not reported for this long is left out of the plans


def is_done_with(site: Site, now: float) -> bool:
    is_spent = site.budget is not None and site.pages >= site.budget
    is_idle = site.idle_since is not None and (is_spent or now - site.idle_since > _LINGER_SECONDS)
    return (site.leaving or is_idle) and not site.in_flight


class Holdings:
    def __init__(self, db: Database, line: Line, config: WorkerConfig, router: Router) -> None:
        self.has_changed = False  # since the last report
        self._db, self._line, self._config = db, line, config
        self._router, self._frontier = router, router.frontier
        self._planned_at = time.monotonic()
        self._pages_left = self._frontier.settings.max_pages

    def room(self, busy: int) -> int:
        """How many free sites to look at."""
        most, due = claims.most_sites(self._frontier.settings.connections), self._frontier.next_at
        # While requests are overdue, more sites would only let the open connections go cold.
        if (
            busy >= claims.FEWEST_SITES
            and due is not None
            and due < time.monotonic() - _OVERDUE_SECONDS
        ):
            return 0
        if self._pages_left is not None and not self._frontier.settings.goes_past_max_pages:
            most = min(most, max(self._pages_left, claims.FEWEST_SITES))
        # Sites come in batches, so that a full worker does not read the list for each one.
        return min(most, 2 * _CLAIMED_AT_ONCE) if busy <= most * 0.95 else 0

    async def act_on(self, news: PollResult, now: float) -> None:
        lease = self._config.lease
        _learn(self._frontier, news, lease)
        if limit := self._frontier.settings.max_pages:
            self._pages_left = limit - news.counters.pages
        newest = max(member.heartbeat.time for member in news.members.values())
        members = {
            number: member
            for number, member in news.members.items()
            if number == lease
            or not (member.expired or 0 < member.heartbeat.time < newest - _SILENT_SECONDS)
        }
        if news.free or news.inherited:
            workers = [
                _candidate(number, member, self._frontier) for number, member in members.items()
            ]
            share = claims.claims(lease, workers, news.busy, news.free)[:_CLAIMED_AT_ONCE]
            if wanted := news.inherited + share:
                await self._claim(wanted, {member.location.region for member in members.values()})
        if lease == min(members) and len(members) > 1 and now - self._planned_at > _ROUND_SECONDS:
            self._planned_at = now
            await self._line.call(lambda: self._plan(members))
        # After an outage every lease has expired, and its worker gets the time to renew it.
        may_reap = (
            self._config.storage.table and now - self._line.back_at > leases.LEASE_SECONDS / 2
        )
        if may_reap and any(
            member.expired for number, member in news.members.items() if number != lease
        ):
            ended = await self._line.call(lambda: leases.end_expired(self._db))
            threading.Thread(target=self._clean_up_lease, args=[ended], daemon=True).start()

    def _clean_up_lease(self, ended: list[leases.Lease]) -> None:
        """Apart from the heartbeat, as another's archive may be slow. `sweep` does what is missed."""
        with suppress(GossamerError), closing(self._config.storage.open_table()) as db:
            for lease in ended:
                cleanup.clean_up_lease(self._config.storage, db, lease.id, lease.store)

    def _plan(self, members: dict[int, RegisteredWorker]) -> None:
        site_loads = moves.current_site_loads(self._db, members)
        workers = [
            WorkerLoad(n, members[n].location.region, members[n].heartbeat.load, site_loads[n])
            for n in site_loads
        ]
        if planned := rounds.plan_moves(workers, self._frontier.settings.placement):
            moves.order(self._db, self._config.lease, planned)

    async def _claim(self, sites: list[int], regions: set[str]) -> None:
        lease, region = self._config.lease, self._config.location.region
        for stored in await self._line.call(
            lambda: polling.claim_sites(self._db, lease, region, sites)
        ):
            site = self._frontier.adopt(stored)
            site.leaving = site.pin in regions and site.pin != region
            self._router.count_seen(len(stored.keys or ()))
            self.has_changed = True


def _candidate(lease: int, member: RegisteredWorker, frontier: Frontier) -> WorkerLoad:
    load = member.heartbeat.load
    if not member.heartbeat.time:
        load.connections = member.location.connections or frontier.settings.connections
    return WorkerLoad(lease, member.location.region, load, [])


def _learn(frontier: Frontier, news: PollResult, lease: int) -> None:
    if frontier.settings.scope == "web" and frontier.level != news.budget_multiplier:
        frontier.level = news.budget_multiplier
        for site in frontier.sites.values():
            frontier.wake_site(site)
    for name in news.noticed.keys() & frontier.sites.keys():
        site, policy = frontier.sites[name], news.noticed[name]
        # A site's pace and budget are fixed as it is taken on, so it is taken on afresh.
        site.leaving |= (policy.overrides, policy.hold) != (site.policy.overrides, site.policy.hold)
        site.leaving |= policy.next_owner not in (None, lease)
        site.policy, site.has_mail = policy, True
        frontier.wake_site(site)
