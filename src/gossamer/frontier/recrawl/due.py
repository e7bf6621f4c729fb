"""Brings pages that are due again, and hosts that were parked, back into an endless crawl."""

from collections.abc import Iterable

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.queues.host import Host
from gossamer.frontier.site import Site
from gossamer.model.urls import Url

AT_ONCE = 200


def hosts_to_fill(frontier: Frontier, site: Site) -> list[Host]:
    for host in site.hosts.values():
        if host.state.parked and host.state.not_before <= frontier.wall_clock():
            frontier.update_host(host, host.state._replace(parked=None))
            host.robots, host.attempts, host.spilled = None, 0, True
            host.failing.clear()
            frontier.low.add(host)
            frontier.wake(host)
    return [h for h in site.hosts.values() if not h.state.parked and len(h.rechecks) < AT_ONCE // 2]


def fill(frontier: Frontier, host: Host, due: Iterable[Url]) -> None:
    for url in due:
        if url.key not in host.site.live:
            host.site.keep(url)
            host.add_recheck(url)
    frontier.journal.touched.add(host.site)
    frontier.wake(host)
