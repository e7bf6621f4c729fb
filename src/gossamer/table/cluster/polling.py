"""A worker's regular call on the table. It writes only when it has something to say."""

from typing import NamedTuple

from gossamer.frontier.site import StoredSite, Terms
from gossamer.model.counters import Tally
from gossamer.placement.loads import FreeSite, Offer
from gossamer.settings import Settings
from gossamer.table.cluster import ip_locks, leases, registry
from gossamer.table.crawl import loading, site_rank
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.table.db.rows import TALLY


class Request(NamedTuple):
    noticed_up_to: int  # a checkpoint
    report: registry.Report | None  # with one, the lease is renewed
    offers: list[Offer]
    tickets: int
    granted: int
    join: list[str]  # addresses to queue for
    leave: list[str]
    free_sites: int  # how many to list


class News(NamedTuple):
    checkpoint: int
    tally: Tally
    tickets: int
    queues: ip_locks.Queues
    noticed: dict[str, Terms]
    busy: dict[int, int]
    members: dict[int, registry.Member]
    free: list[FreeSite]
    inherited: list[int]
    others_wait: bool  # a site has no worker, and is not ours to take
    due: list[str]  # own sites that have pages to revisit
    level: float
    deferred: bool  # a site waits for a higher level
    room: int | None  # the captures that a reader lets the crawl make


def poll(db: Database, lease: int, settings: Settings, request: Request) -> News:
    tickets = 0
    if request.report or request.tickets or request.join or request.leave:
        with db.transaction():
            leases.renew(db, lease)
            if request.report:
                leases.report(db, lease, request.report, request.offers)
            if request.tickets and settings.max_pages:
                tickets = leases.trade_tickets(
                    db, lease, request.tickets, request.granted, settings.max_pages
                )
            ip_locks.join_and_leave(db, lease, request.join, request.leave)
    # One state of the table, so that "no site has work" cannot miss a link on its way.
    with db.transaction(write=False):
        checkpoint, level, room, held_until, *tally = db.rows(
            f"SELECT checkpoint, level, held_at - last_capture, held_until, {TALLY} FROM crawl"
        )[0]
        if lease not in (members := registry.members(db)):
            raise leases.LeaseLost
        is_alone = len(members) == 1
        elsewhere = sorted({m.seat.region for m in members.values()} - {members[lease].seat.region})
        free = (
            leases.free_sites(db, request.free_sites, elsewhere, due=settings.forever)
            if request.free_sites
            else []
        )
        due = "SELECT name FROM sites WHERE lease = ? AND due <= ?"
        return News(
            checkpoint,
            Tally(*tally),
            tickets,
            ip_locks.Queues(set(), set())
            if is_alone or not settings.ip_gap
            else ip_locks.queues(db, lease),
            loading.noticed_sites(db, lease, request.noticed_up_to),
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
            level,
            settings.scope == "web" and site_rank.least_need(db) is not None,
            room if held_until > db.now() else None,
        )


def workers_wanted(db: Database, settings: Settings, most: int) -> int:
    """0 when the crawl is over."""
    tally = meta.tally(db)
    if settings.max_bytes and tally.bytes >= settings.max_bytes:
        return 0
    is_spent = settings.max_pages and tally.pages >= settings.max_pages
    if is_spent and not settings.goes_past_max_pages:
        return 0
    is_deferred = settings.scope == "web" and not is_spent and site_rank.least_need(db) is not None
    return max(leases.sites_with_work(db, most), int(settings.forever or is_deferred))


def take_on(db: Database, lease: int, region: str, sites: list[int]) -> list[StoredSite]:
    """Those of the sites that no other worker got first."""
    with db.transaction():
        leases.renew(db, lease)
        claimed = leases.claim(db, lease, region, sites)
    return loading.load_sites(db, claimed)
