"""A worker's regular call on the table. It writes only when it has something to say."""

from typing import NamedTuple

from gossamer.frontier.site import SitePolicy, StoredSite
from gossamer.model.counters import Counters
from gossamer.placement.loads import FreeSite, SiteLoad
from gossamer.settings import Settings
from gossamer.table.cluster import ip_locks, leases, registry
from gossamer.table.crawl import loading, site_rank
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.table.db.rows import COUNTERS


class PollRequest(NamedTuple):
    changes_since: int  # a checkpoint
    heartbeat: registry.Heartbeat | None  # with one, the lease is renewed
    site_loads: list[SiteLoad]
    permits: int
    granted: int
    join: list[str]  # addresses to queue for
    leave: list[str]
    free_sites: int  # how many to list


class PollResult(NamedTuple):
    checkpoint: int
    counters: Counters
    permits: int
    queues: ip_locks.IpLockQueues
    noticed: dict[str, SitePolicy]
    busy: dict[int, int]
    members: dict[int, registry.RegisteredWorker]
    free: list[FreeSite]
    inherited: list[int]
    others_wait: bool  # a site has no worker, and is not ours to take
    due: list[str]  # own sites that have pages to revisit
    budget_multiplier: float
    deferred: bool  # a site waits for a higher level
    room: int | None  # the captures that a reader lets the crawl make


def poll(db: Database, lease: int, settings: Settings, request: PollRequest) -> PollResult:
    permits = 0
    if request.heartbeat or request.permits or request.join or request.leave:
        with db.transaction():
            leases.renew(db, lease)
            if request.heartbeat:
                leases.save_heartbeat(db, lease, request.heartbeat, request.site_loads)
            if request.permits and settings.max_pages:
                permits = leases.exchange_permits(
                    db, lease, request.permits, request.granted, settings.max_pages
                )
            ip_locks.request_and_release(db, lease, request.join, request.leave)
    # One state of the table, so that "no site has work" cannot miss a link on its way.
    with db.transaction(write=False):
        checkpoint, budget_multiplier, room, stream_limit_until, *counters = db.rows(
            f"SELECT checkpoint, budget_multiplier, stream_limit - last_capture, stream_limit_until, {COUNTERS} FROM crawl"
        )[0]
        if lease not in (members := registry.members(db)):
            raise leases.LeaseLost
        is_alone = len(members) == 1
        elsewhere = sorted(
            {m.location.region for m in members.values()} - {members[lease].location.region}
        )
        free = (
            leases.free_sites(db, request.free_sites, elsewhere, due=settings.forever)
            if request.free_sites
            else []
        )
        due = "SELECT name FROM sites WHERE lease = ? AND due <= ?"
        return PollResult(
            checkpoint,
            Counters(*counters),
            permits,
            ip_locks.IpLockQueues(set(), set())
            if is_alone or not settings.ip_gap
            else ip_locks.queues(db, lease),
            loading.changed_sites(db, lease, request.changes_since),
            leases.busy_sites(db),
            members,
            free,
            leases.inherited(db, lease),
            bool(
                request.free_sites
                and not free
                and db.row("SELECT 1 FROM sites WHERE ready = 1 AND lease IS NULL LIMIT 1")
            ),
            db.column(due, lease, db.now()) if settings.forever else [],
            budget_multiplier,
            settings.scope == "web" and site_rank.least_needed_multiplier(db) is not None,
            room if stream_limit_until > db.now() else None,
        )


def workers_wanted(db: Database, settings: Settings, most: int) -> int:
    """0 when the crawl is over."""
    counters = meta.counters(db)
    if settings.max_bytes and counters.bytes >= settings.max_bytes:
        return 0
    is_spent = settings.max_pages and counters.pages >= settings.max_pages
    if is_spent and not settings.goes_past_max_pages:
        return 0
    is_deferred = (
        settings.scope == "web"
        and not is_spent
        and site_rank.least_needed_multiplier(db) is not None
    )
    return max(leases.sites_with_work(db, most), int(settings.forever or is_deferred))


def claim_sites(db: Database, lease: int, region: str, sites: list[int]) -> list[StoredSite]:
    """Those of the sites that no other worker got first."""
    with db.transaction():
        leases.renew(db, lease)
        claimed = leases.claim(db, lease, region, sites)
    return loading.load_sites(db, claimed)
