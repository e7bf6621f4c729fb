"""Brings pages that are due for a revisit, and parked hosts, back into an endless crawl."""

from collections.abc import Iterable

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.politeness import resuming
from gossamer.frontier.queues.host import Host
from gossamer.frontier.site import Site
from gossamer.model.urls import Url

LOADED_AT_ONCE = 200


def unpark_due_hosts(frontier: Frontier, site: Site) -> None:
    for host in site.hosts:
        if host.state.parked and host.state.not_before <= frontier.wall_clock():
            resuming.unpark(frontier, host)


def has_room_for_revisits(host: Host) -> bool:
    return not host.state.parked and len(host.queue.revisits) < LOADED_AT_ONCE // 2


def add_revisits(frontier: Frontier, host: Host, due: Iterable[Url]) -> None:
    for url in due:
        if url.key not in host.site.urls.loaded:
            host.site.urls.load(url)
            host.queue.add_revisit(url)
            host.site.hosts.note_queued(host)
    frontier.schedule(host)
