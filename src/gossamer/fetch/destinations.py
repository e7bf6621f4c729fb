"""Where a request goes: the addresses that it may use, its host's limits, and its cookies."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

import msgspec

from gossamer.fetch.access import Access
from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.dns import Answer, Resolver
from gossamer.fetch.failures import HostUnavailable
from gossamer.fetch.limiters import LONGEST_REST, HostLimiter, RateLimiter
from gossamer.fetch.proxied_names import ProxiedNames
from gossamer.fetch.proxies import proxy_for
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.settings import Settings, SiteSettings
from gossamer.web.urls.addresses import is_local_name, is_private
from gossamer.web.urls.parts import hostname_of
from gossamer.web.urls.resolve import is_ip_literal

_REMEMBERED = 2000
_UNRESOLVED_SECONDS = 300.0

Value = TypeVar("Value")


def recent(items: OrderedDict[str, Value], key: str, make: Callable[[], Value]) -> Value:
    """Gets or makes an item, and forgets the one that was used longest ago."""
    if key not in items:
        items[key] = make()
        if len(items) > _REMEMBERED:
            items.popitem(last=False)
    items.move_to_end(key)
    return items[key]


class Destination(msgspec.Struct, gc=False, kw_only=True):
    """Where one request goes. A crawl extends it to hear of a new address, a pause or a free slot."""

    addresses: Sequence[str]  # in the order in which they are tried
    cookies: CookieJar
    limiter: HostLimiter
    limiters: Sequence[RateLimiter]  # those that pace the request
    has_slot: bool = False  # it is counted among its host's requests in flight
    longest_wait: float = LONGEST_REST  # for a pause to end

    def use(self, address: str) -> None:
        """Called when the request moves to another of the addresses."""

    def pause(self, seconds: float, verdict: Verdict) -> None:
        self.limiter.pause(time.monotonic() + seconds)

    def free_slot(self) -> None:
        self.limiter.free_slot()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Waits in line until the host may have another request in flight."""
        await self.wait_out_pause()
        self.limiter.take_slot(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
            self.has_slot = True
            await self.wait_out_pause()  # a request ahead of this one may have met one
            yield
        finally:
            self.has_slot = False
            if not turn.cancelled():
                self.free_slot()

    async def wait_out_pause(self) -> None:
        if (wait := self.limiter.paused_until - time.monotonic()) > self.longest_wait:
            detail = "its host is paused after an error or Retry-After"
            raise HostUnavailable(Reason.HTTP, detail, wait)
        if wait > 0:
            await asyncio.sleep(wait)


class Destinations:
    """Checks addresses, and remembers the limits and cookies of hosts that no frontier holds."""

    def __init__(self, settings: Settings, access: Access, resolver: Resolver) -> None:
        self._settings, self._proxies, self._resolver = settings, access.proxies, resolver
        self._proxied_names = ProxiedNames(resolver, access.seed_names)
        self._limiters: OrderedDict[str, HostLimiter] = OrderedDict()
        self._jars: OrderedDict[str, CookieJar] = OrderedDict()

    async def find(self, url: str) -> Destination:
        """Raises FetchError for a name that does not resolve, or a private address."""
        answer, name = await self.allowed_addresses(url, trusted=False), hostname_of(url)
        limiter = self.limiter_for(url, name)
        return Destination(
            addresses=answer.addresses, cookies=self.jar(name), limiter=limiter, limiters=[limiter]
        )

    def limiter_for(self, url: str, site_name: str) -> HostLimiter:
        def make() -> HostLimiter:
            own = self._settings.for_site(site_name, SiteSettings())
            return HostLimiter(own.delay or 0.0, own.per_host or 1)

        return recent(self._limiters, hostname_of(url), make)

    def jar(self, key: str) -> CookieJar:
        return recent(self._jars, key, CookieJar)

    async def allowed_addresses(self, url: str, *, trusted: bool) -> Answer:
        """An empty address means that the proxy must resolve the name."""
        name, proxy = hostname_of(url), proxy_for(url, self._proxies)
        may_be_private = trusted or self._settings.allow_private
        if proxy and proxy.hides_names and not is_ip_literal(name):
            return self._leave_to_proxy(name, may_be_private=may_be_private)
        try:
            answer = await self._resolver.resolve(name)
        except FetchError as error:
            if proxy is None:
                raise
            if may_be_private or not await self._proxied_names.is_resolver_believed(error):
                return self._leave_to_proxy(name, may_be_private=may_be_private)
            detail = f"only --allow-private lets the proxy try it; {error.verdict.detail}"
            raise FetchError(Reason.DNS, detail, retry=error.retry) from None
        if may_be_private:
            return answer
        public = tuple(address for address in answer.addresses if not is_private(address))
        # A proxy chooses among the addresses itself, so with a proxy all must be public.
        if not public or (public != answer.addresses and proxy):
            private = next(filter(is_private, answer.addresses))
            raise FetchError(Reason.PRIVATE, f"{private} is private; --allow-private permits it")
        return answer._replace(addresses=public)

    def _leave_to_proxy(self, name: str, *, may_be_private: bool) -> Answer:
        if is_local_name(name) and not may_be_private:
            raise FetchError(Reason.PRIVATE, f"{name} is private; --allow-private permits it")
        return Answer(("",), time.monotonic() + _UNRESOLVED_SECONDS)
