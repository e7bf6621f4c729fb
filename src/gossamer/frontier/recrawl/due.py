"""Brings pages that are due for a revisit, and parked hosts, back into an endless crawl."""

from collections.abc import Iterable

from gossamer.frontier.politeness import resuming
from gossamer.frontier.site import Host, Site
from gossamer.frontier.state import FrontierState
from gossamer.model.urls import Url


def unpark_due_hosts(frontier: FrontierState, site: Site) -> None:
    for host in site.hosts:
        if host.state.parked and host.state.not_before <= frontier.wall_clock():
            resuming.unpark(frontier, host)


def add_revisits(frontier: FrontierState, host: Host, due: Iterable[Url]) -> None:
    for url in due:
        if url.key not in host.site.urls.loaded:
            host.site.urls.load(url)
            host.queue.add_revisit(url)
            host.site.hosts.note_queued(host)
    frontier.schedule(host)
