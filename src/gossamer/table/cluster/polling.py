"""A worker's regular call on the table. It writes only if the worker has something to report."""

from typing import NamedTuple

from gossamer.frontier.stored import StoredSite
from gossamer.model.counters import Counters
from gossamer.model.sites import SitePolicy
from gossamer.placement.loads import FreeSite, SiteLoad
from gossamer.settings import Settings
from gossamer.table.cluster import ip_locks, leases, registry
from gossamer.table.cluster.ip_locks import IpLockQueues
from gossamer.table.crawl import loading, site_rank
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.table.db.rows import COUNTERS

_SILENT_SECONDS = 3.0  # a worker with no heartbeat for this long is left out of placement


class PollRequest(NamedTuple):
    """What a worker reports to the table, and what it asks for."""

    changes_since: int  # a checkpoint
    heartbeat: registry.Heartbeat | None
    site_loads: list[SiteLoad]
    permits: int  # page permits that it wants or, if negative, gives back
    permits_granted: int
    locks_to_request: list[str]  # IP addresses
    locks_to_release: list[str]
    free_sites: int  # how many to list


class PollResult(NamedTuple):
    """One consistent view of the crawl, for the worker with this lease."""

    lease: int
    checkpoint: int
    counters: Counters
    permits: int
    ip_locks: IpLockQueues
    changed_sites: dict[str, SitePolicy]  # own sites with a new policy or new inbox entries
    busy_sites: dict[int, int]  # for each lease, how many of its sites have work
    workers: dict[int, registry.RegisteredWorker]
    free_sites: list[FreeSite]
    moved_here: list[int]  # sites that their last owner has released for this worker
    has_unclaimed_sites: bool  # a site has work and no owner, but this worker may not take it
    sites_with_revisits: list[str]
    budget_multiplier: float
    sites_await_budget: bool  # a site needs a higher multiplier
    capture_room: int | None  # how many more captures a streaming reader allows

    @property
    def other_busy_workers(self) -> int:
        return sum(1 for lease, sites in self.busy_sites.items() if sites and lease != self.lease)

    def responsive_workers(self) -> dict[int, registry.RegisteredWorker]:
        newest = max(worker.heartbeat.time for worker in self.workers.values())
        return {
            lease: worker
            for lease, worker in self.workers.items()
            if lease == self.lease
            or not (worker.expired or 0 < worker.heartbeat.time < newest - _SILENT_SECONDS)
        }


def poll(db: Database, lease: int, settings: Settings, request: PollRequest) -> PollResult:
    permits = _report(db, lease, settings, request)
    # One state of the table, so that "no site has work" cannot miss a link on its way.
    with db.transaction(write=False):
        checkpoint, budget_multiplier, room, stream_limit_until, *counters = db.rows(
            f"SELECT checkpoint, budget_multiplier, stream_limit - last_capture, stream_limit_until, {COUNTERS} FROM crawl"
        )[0]
        if lease not in (workers := registry.members(db)):
            raise leases.LeaseLost
        free, has_unclaimed = [], False
        if request.free_sites:
            regions = {worker.location.region for worker in workers.values()}
            elsewhere = sorted(regions - {workers[lease].location.region})
            free = leases.free_sites(db, request.free_sites, elsewhere, due=settings.forever)
            unclaimed = "SELECT 1 FROM sites WHERE ready = 1 AND lease IS NULL LIMIT 1"
            has_unclaimed = not free and db.row(unclaimed) is not None
        shares_addresses = len(workers) > 1 and settings.ip_gap
        due = "SELECT name FROM sites WHERE lease = ? AND due <= ?"
        return PollResult(
            lease=lease,
            checkpoint=checkpoint,
            counters=Counters(*counters),
            permits=permits,
            ip_locks=ip_locks.queues(db, lease) if shares_addresses else IpLockQueues(set(), set()),
            changed_sites=loading.changed_sites(db, lease, request.changes_since),
            busy_sites=leases.busy_sites(db),
            workers=workers,
            free_sites=free,
            moved_here=leases.moved_to(db, lease),
            has_unclaimed_sites=has_unclaimed,
            sites_with_revisits=db.column(due, lease, db.now()) if settings.forever else [],
            budget_multiplier=budget_multiplier,
            sites_await_budget=_sites_await_budget(db, settings),
            capture_room=room if stream_limit_until > db.now() else None,
        )


def _report(db: Database, lease: int, settings: Settings, request: PollRequest) -> int:
    """Writes the request, if it needs a write, and returns the page permits that were granted."""
    locks = (request.locks_to_request, request.locks_to_release)
    if not (request.heartbeat or request.permits or any(locks)):
        return 0
    with db.transaction():
        leases.renew(db, lease)
        if request.heartbeat:
            leases.save_heartbeat(db, lease, request.heartbeat, request.site_loads)
        ip_locks.request_and_release(db, lease, *locks)
        if not (request.permits and settings.max_pages):
            return 0
        return leases.exchange_permits(
            db, lease, request.permits, request.permits_granted, settings.max_pages
        )


def _sites_await_budget(db: Database, settings: Settings) -> bool:
    return settings.scope == "web" and site_rank.least_needed_multiplier(db) is not None


def workers_wanted(db: Database, settings: Settings, most: int) -> int:
    """Returns 0 when the crawl is over."""
    counters = meta.counters(db)
    if settings.max_bytes and counters.bytes >= settings.max_bytes:
        return 0
    limit_reached = settings.max_pages and counters.pages >= settings.max_pages
    if limit_reached and not settings.goes_past_max_pages:
        return 0
    awaits_budget = not limit_reached and _sites_await_budget(db, settings)
    return max(leases.sites_with_work(db, most), int(settings.forever or awaits_budget))


def claim_sites(db: Database, lease: int, region: str, sites: list[int]) -> list[StoredSite]:
    """Leases and loads those of the sites that no other worker got first."""
    with db.transaction():
        leases.renew(db, lease)
        claimed = leases.claim(db, lease, region, sites)
    return loading.load_sites(db, claimed)
