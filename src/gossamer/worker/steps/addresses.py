"""Step 1, once for each host: look up its address, and check that we may connect to it."""

from collections.abc import Sequence
from weakref import WeakValueDictionary

from gossamer.fetch.access import Access
from gossamer.fetch.connectivity import Connectivity
from gossamer.fetch.dns import Answer
from gossamer.fetch.limiters import HostLimiter, RateLimiter
from gossamer.fetch.proxied_names import ProxiedNames
from gossamer.fetch.proxies import proxy_for
from gossamer.fetch.transport import Unreachable
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.politeness import retries
from gossamer.frontier.queues.host import Host
from gossamer.frontier.site import Site
from gossamer.model.reasons import FetchError, Reason
from gossamer.web.urls.addresses import is_local_name, is_private
from gossamer.web.urls.parts import hostname_of
from gossamer.web.urls.resolve import is_ip_literal

_UNRESOLVED_SECONDS = 300.0
_STALE_SECONDS = 30.0


class Addresses:
    """Chooses the IP address of each host, and keeps a rate limiter for each address."""

    def __init__(self, frontier: Frontier, access: Access, connectivity: Connectivity) -> None:
        self.ip_limiters: WeakValueDictionary[str, RateLimiter] = WeakValueDictionary()
        self.has_new_limiters = False
        self._frontier = frontier
        self._proxies = access.proxies
        self._connectivity, self._resolver = connectivity, connectivity.resolver
        self._proxied_names = ProxiedNames(self._resolver, access.seed_names)

    async def look_up(self, host: Host) -> None:
        url, address = f"{host.origin}/", host.address
        try:
            answer = await self.allowed_addresses(url, trusted=host.site.hosts.trusts(url))
        except FetchError as error:
            if error.verdict.reason == Reason.PRIVATE:
                address.refusal, address.expires, host.limiters = error.verdict, float("inf"), ()
            else:
                await self._handle_failure(host, error)
            return
        address.refusal, address.is_unused = None, True
        address.candidates, address.expires = answer
        if address.current not in address.candidates or not host.limiters:
            self._use(host, address.candidates[0])

    async def allowed_addresses(self, url: str, *, trusted: bool) -> Answer:
        """An empty address means that the proxy must resolve the name."""
        name, proxy = hostname_of(url), proxy_for(url, self._proxies)
        may_be_private = trusted or self._frontier.settings.allow_private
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

    def try_next(self, host: Host, error: FetchError) -> bool:
        """Moves a host off an unreachable address. Returns whether an untried one was left."""
        if not isinstance(error, Unreachable):
            return False
        address = host.address
        address.unreachable += (error.address,)
        untried = [other for other in address.candidates if other not in address.unreachable]
        if not untried:
            address.unreachable = ()
        self._use(host, (untried or address.candidates)[0])
        return bool(untried)

    def limiters_for(self, own: HostLimiter, site: Site, address: str) -> Sequence[RateLimiter]:
        """All the limiters that a request to this host, site and address must pass."""
        of_site = site.hosts.site_limiter
        limiters: list[RateLimiter] = [own, of_site] if of_site.gap else [own]
        gap, folder_sites = self._frontier.settings.ip_gap, self._frontier.run_state.folder_sites
        if address and gap and site.name not in folder_sites:
            if (of_address := self.ip_limiters.get(address)) is None:
                of_address = self.ip_limiters[address] = RateLimiter(gap, ours=False)
                of_address.wanted_at, self.has_new_limiters = self._frontier.clock(), True
            limiters.append(of_address)
        return limiters

    async def close(self) -> None:
        await self._resolver.close()

    def _leave_to_proxy(self, name: str, *, may_be_private: bool) -> Answer:
        if is_local_name(name) and not may_be_private:
            raise FetchError(Reason.PRIVATE, f"{name} is private; --allow-private permits it")
        return Answer(("",), self._frontier.clock() + _UNRESOLVED_SECONDS)

    async def _handle_failure(self, host: Host, error: FetchError) -> None:
        patience = await self._connectivity.patience_after(host.origin, error)
        if host.address.current and (error.retry or patience):
            # The name server is failing, and the host is most likely still where it was.
            host.address.expires = self._frontier.clock() + _STALE_SECONDS
        else:
            retries.handle_preparation_failure(self._frontier, host, error, patience)

    def _use(self, host: Host, address: str) -> None:
        host.address.current = address
        host.limiters = self.limiters_for(host.limiter, host.site, address)
