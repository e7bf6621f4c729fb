"""A worker's regular call on the table. It writes only when it has something to say."""

from typing import NamedTuple

from gossamer.frontier.records import Tally
from gossamer.frontier.site import StoredSite
from gossamer.settings import Settings, SiteSettings
from gossamer.table import leases, loading, meta, turns
from gossamer.table.database import Database


class Request(NamedTuple):
    noticed_up_to: int  # a checkpoint
    report: leases.Report | None  # with one, the lease is renewed
    tickets: int
    join: list[str]  # addresses to queue for
    leave: list[str]
    free_sites: int  # how many to list


class News(NamedTuple):
    checkpoint: int
    tally: Tally
    tickets: int
    queues: turns.Queues
    noticed: dict[str, SiteSettings]
    busy: dict[int, int]
    free: list[int]


def poll(db: Database, lease: int, settings: Settings, request: Request) -> News:
    tickets = 0
    if request.report or request.tickets or request.join or request.leave:
        with db.transaction():
            leases.renew(db, lease)
            if request.report:
                leases.report(db, lease, request.report)
            if request.tickets and settings.max_pages:
                tickets = leases.trade_tickets(db, lease, request.tickets, settings.max_pages)
            turns.join_and_leave(db, lease, request.join, request.leave)
    # One state of the table, so that "no site has work" cannot miss a link on its way.
    with db.transaction(write=False):
        return News(
            meta.last_checkpoint(db),
            meta.tally(db),
            tickets,
            turns.queues(db, lease),
            loading.noticed_sites(db, lease, request.noticed_up_to),
            leases.busy_sites(db),
            leases.free_sites(db, request.free_sites),
        )


def take_on(db: Database, lease: int, sites: list[int]) -> list[StoredSite]:
    """Those of the sites that no other worker got first."""
    with db.transaction():
        leases.renew(db, lease)
        claimed = leases.claim(db, lease, sites)
    return loading.load_sites(db, claimed)
