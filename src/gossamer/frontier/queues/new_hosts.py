"""Lets only a few of a site's hosts at a time start with their DNS look-up and robots.txt.

Otherwise a site with many subdomains gets all their robots.txt requests before any page, and a crawl
with a page limit never uses most of the answers.
"""

from collections import deque
from typing import Generic

from gossamer.frontier.queues.host import AnyHost, BaseHost

AT_ONCE = 4  # enough to use every slot of the default --domain-delay
_MANY, _MOST_AT_ONCE = 32, 1000
_SLOW_SECONDS = 2.0
_POLL_SECONDS = 0.02


class NewHosts(Generic[AnyHost]):
    """The hosts of one site that are on their way to their first page, and those that wait to start."""

    def __init__(self, site_gap: float, delay: float) -> None:
        self.poll_interval = max(site_gap / 2, _POLL_SECONDS)
        self.waiting: deque[AnyHost] = deque()
        self._site_gap, self._delay = site_gap, delay
        self._started: dict[AnyHost, float] = {}
        self._admitted, self._checked_at = 0, 0.0

    def admit(self, host: AnyHost, now: float) -> bool:
        """Returns whether a due host may start. If not, it waits here and not in the scheduler."""
        if self._room(now) > 0:
            self._started[host], host.is_admitted = now, True
            self._admitted += 1
        else:
            self.waiting.append(host)
            host.scheduled = True
        return host.is_admitted

    def release(self, now: float) -> list[AnyHost]:
        """Removes as many waiting hosts as there is room for. They must be scheduled again."""
        released = [self.waiting.popleft() for _ in range(min(self._room(now), len(self.waiting)))]
        for host in released:
            host.scheduled = False
        return released

    def _room(self, now: float) -> int:
        if len(self._started) < _MANY or now - self._checked_at > _POLL_SECONDS:
            self._started = {
                h: at for h, at in self._started.items() if self._is_on_its_way(h, at, now)
            }
            self._checked_at = now
        # With no limit for the site, many hosts can be fetched side by side.
        most = AT_ONCE if self._site_gap else min(AT_ONCE + self._admitted // 16, _MOST_AT_ONCE)
        return most - len(self._started)

    def _is_on_its_way(self, host: BaseHost, started_at: float, now: float) -> bool:
        """A host that is slow, failing or has a long Crawl-delay does not hold the others up."""
        if host.has_started or host.streak:
            return False
        if host.preparing or host.limiter.in_flight:
            return now - max(started_at, host.limiter.sent_at) < _SLOW_SECONDS
        return host.scheduled and host.limiter.open_at - now <= self._delay + _SLOW_SECONDS
