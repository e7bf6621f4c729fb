"""Lets only a few of a site's hosts at a time start with their DNS look-up and robots.txt.

Otherwise a site with many subdomains gets all their robots.txt requests before any page, and a crawl
with a page limit never uses most of the answers.
"""

from collections import deque

from gossamer.frontier.politeness.scheduler import Scheduler
from gossamer.frontier.queues.host import Host

AT_ONCE = 4  # enough to use every slot of the default --domain-delay
_SLOW_SECONDS = 2.0
_POLL_SECONDS = 0.02


class NewHosts:
    """The hosts of one site that are on their way to their first page, and those that wait to start."""

    def __init__(self, site_gap: float) -> None:
        self._site_gap = site_gap
        self._started: dict[Host, float] = {}
        self._waiting: deque[Host] = deque()  # only the first is in the scheduler's heap
        self._admitted = 0

    def admit(self, host: Host, scheduler: Scheduler[Host], now: float) -> bool:
        """Returns whether a due host may start. If not, it will be due again later."""
        self._started = {h: at for h, at in self._started.items() if _is_on_its_way(h, at, now)}
        # With no limit for the site, many hosts can be fetched side by side.
        most = AT_ONCE if self._site_gap else AT_ONCE + self._admitted // 16
        is_first = not self._waiting or self._waiting[0] is host
        if is_first and len(self._started) < most:
            self._started[host], host.is_admitted = now, True
            self._admitted += 1
            self.leave(host, scheduler, now)
            return True
        if not (self._waiting and is_first):
            self._waiting.append(host)
        host.scheduled = True
        if is_first:
            scheduler.schedule_at(host, now + max(self._site_gap / 2, _POLL_SECONDS))
        return False

    def leave(self, host: Host, scheduler: Scheduler[Host], now: float) -> None:
        """Passes the turn on, if this host has it."""
        if self._waiting and self._waiting[0] is host:
            self._waiting.popleft()
            if self._waiting:
                scheduler.schedule_at(self._waiting[0], now)


def _is_on_its_way(host: Host, started_at: float, now: float) -> bool:
    """A host that is slow, failing or has a long Crawl-delay does not hold the others up."""
    if host.has_started or host.streak:
        return False
    if host.preparing:
        return now - max(started_at, host.limiter.sent_at) < _SLOW_SECONDS
    return host.scheduled and host.limiter.open_at - now <= host.site.limits.delay + _SLOW_SECONDS
