"""The hosts of one site, and the rate limiters that they share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gossamer.frontier.politeness.limiters import NEVER, HostLimiter, RateLimiter
from gossamer.frontier.queues.host import Host
from gossamer.frontier.queues.new_hosts import AT_ONCE, NewHosts
from gossamer.model.sites import HostState
from gossamer.model.urls import Url
from gossamer.web.rules.limits import LONGEST_WAIT
from gossamer.web.urls.parts import authority_of, hostname_of, origin_of

if TYPE_CHECKING:
    from gossamer.frontier.site import Site


class SiteHosts:
    """Finds a site's hosts by origin, and owns the site's and the host names' rate limiters."""

    def __init__(self, site: "Site", released_at: float | None) -> None:
        self._site = site
        # The previous worker may have sent a request just as it released the site.
        self._last_sent = NEVER if released_at is None else released_at
        self.site_limiter = RateLimiter(site.limits.domain_delay, self._last_sent)
        self.new: NewHosts | None = None  # made once the site has many hosts
        self._limiters: dict[str, HostLimiter] = {}
        self._by_origin: dict[str, Host] = {}

    def __iter__(self) -> Iterator[Host]:
        return iter(self._by_origin.values())

    def __len__(self) -> int:
        return len(self._by_origin)

    def get(self, origin: str) -> Host | None:
        return self._by_origin.get(origin)

    def of(self, url: Url) -> Host:
        if not url.origin:
            url.origin = self._by_origin[origin_of(url.url)].origin
        return self._by_origin[url.origin]

    def add(self, state: HostState) -> Host:
        host = Host(self._site, state, self.limiter_for(state.origin))
        self._by_origin[state.origin] = host
        if self.new is None and len(self._by_origin) > AT_ONCE:
            self.new = NewHosts(self.site_limiter.gap)
        return host

    def limiter_for(self, url: str) -> HostLimiter:
        """Every scheme and port of a host name shares one limiter."""
        hostname, limits = hostname_of(url), self._site.limits
        if hostname not in self._limiters:
            self._limiters[hostname] = HostLimiter(limits.delay, limits.per_host, self._last_sent)
        return self._limiters[hostname]

    def recompute_gap(self, limiter: HostLimiter) -> None:
        """Call it when a Crawl-delay has become shorter."""
        asked = [
            host.robots.crawl_delay for host in self if host.robots and host.limiter is limiter
        ]
        limiter.gap = max([self._site.limits.delay, *(s for s in asked if s <= LONGEST_WAIT)])

    def with_longest_queue(self) -> Host | None:
        return max(self, key=lambda host: host.queue.length, default=None)

    def trusts(self, url: str) -> bool:
        """Whether the user named this URL's host, with either scheme."""
        authority = authority_of(url)
        hosts = (self.get(f"{scheme}://{authority}") for scheme in ("http", "https"))
        return any(host.state.trusted for host in hosts if host)

    def clear_queues(self) -> None:
        for host in self:
            host.queue.clear()
            host.robots = None
