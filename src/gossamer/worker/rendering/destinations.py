"""The hosts that pages send requests to: their addresses, cookies and limits."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.limiters import HostLimiter
from gossamer.frontier.links.router import Router
from gossamer.frontier.politeness import retries
from gossamer.frontier.queues.host import Host
from gossamer.frontier.site import Site
from gossamer.model.reasons import Verdict
from gossamer.settings import SiteSettings
from gossamer.web.urls.parts import hostname_of, origin_of
from gossamer.worker.steps.addresses import Addresses

_REMEMBERED = 2000  # hosts of other sites
_SLOT_POLL_SECONDS = 0.003

Value = TypeVar("Value")


class Destination(NamedTuple):
    """Where one request of a page goes."""

    site: Site | None  # if this worker holds it
    host: Host | None  # if the crawl has URLs there too
    limiter: HostLimiter
    cookies: CookieJar
    addresses: tuple[str, ...]


def recent(items: OrderedDict[str, Value], key: str, make: Callable[[], Value]) -> Value:
    """Gets or makes an item, and forgets the one that was used longest ago."""
    if key not in items:
        items[key] = make()
        if len(items) > _REMEMBERED:
            items.popitem(last=False)
    items.move_to_end(key)
    return items[key]


class Destinations:
    """Uses the frontier's limits for a site that this worker holds, and its own for any other."""

    def __init__(self, router: Router, addresses: Addresses, wake: Callable[[], None]) -> None:
        self._frontier, self._site_of = router.frontier, router.sites.site_of_url
        self._addresses, self._wake = addresses, wake
        self._limiters: OrderedDict[str, HostLimiter] = OrderedDict()
        self._jars: OrderedDict[str, CookieJar] = OrderedDict()
        self._lines: WeakKeyDictionary[HostLimiter, asyncio.Lock] = WeakKeyDictionary()

    async def find(self, page: Host, url: str) -> Destination:
        """Raises FetchError for a name that does not resolve, or a private address."""
        name = self._site_of(url)
        site = self._frontier.site_named(name, page.site)
        host = site.hosts.get(origin_of(url)) if site else None
        if host is page:
            addresses = tuple(dict.fromkeys((page.address.current, *page.address.candidates)))
        else:
            # A page must not reach another site's private host, even one that the user has named.
            trusted = page.site.hosts.trusts(url)
            addresses = (await self._addresses.allowed_addresses(url, trusted=trusted)).addresses
        if site and (host or self._frontier.has_room_for_hosts):
            limiter = site.hosts.limiter_for(url)
        else:
            limiter = recent(self._limiters, hostname_of(url), lambda: self._new_limiter(name))
        return Destination(site, host, limiter, self.cookies_for(page.site, url), addresses)

    def cookies_for(self, page: Site, url: str) -> CookieJar:
        """Another site gets only the cookies that it set under this one, and none is stored."""
        if (name := self._site_of(url)) == page.name:
            return page.cookies
        return recent(self._jars, f"{page.name} {name}", CookieJar)

    @asynccontextmanager
    async def slot(self, limiter: HostLimiter) -> AsyncIterator[None]:
        """The first in line is counted at once, so that the host's next page cannot go ahead."""
        is_counted = False
        try:
            async with self._lines.setdefault(limiter, asyncio.Lock()):
                limiter.in_flight, is_counted = limiter.in_flight + 1, True
                while limiter.in_flight > limiter.limit:
                    await asyncio.sleep(_SLOT_POLL_SECONDS)
            yield
        finally:
            if is_counted:
                now = time.monotonic()
                limiter.open_at = max(limiter.open_at, now + limiter.gap)
                self._frontier.scheduler.finish(limiter, now)
                self._wake()

    def pause(self, to: Destination, seconds: float, verdict: Verdict) -> None:
        if to.host and self._frontier.sites.get(to.host.site.lease_name) is to.host.site:
            retries.pause_host(self._frontier, to.host, seconds, verdict)
        else:
            to.limiter.pause(time.monotonic() + seconds)

    def _new_limiter(self, site_name: str) -> HostLimiter:
        own = self._frontier.settings.for_site(site_name, SiteSettings())
        return HostLimiter(0.0, own.per_host or 1)
