"""Which IP address a host is reached at, whether we may go there, and that address's gate."""

from collections.abc import Mapping, Sequence
from weakref import WeakValueDictionary

from gossamer.fetch.dns import Answer, Resolver
from gossamer.fetch.proxies import proxy_for
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.politeness.limiters import HostLimiter, RateLimiter
from gossamer.frontier.queues.host import Host
from gossamer.frontier.site import Site
from gossamer.model.reasons import FetchError, Reason
from gossamer.web.urls.addresses import is_private
from gossamer.web.urls.parts import hostname_of

_UNRESOLVED_SECONDS = 300.0


class Addresses:
    def __init__(self, frontier: Frontier, proxies: Mapping[str, str]) -> None:
        self.gates: WeakValueDictionary[str, RateLimiter] = WeakValueDictionary()
        self.has_new_gates = False
        self._frontier = frontier
        self._proxies = proxies
        self._resolver = Resolver(frontier.settings.dns)

    async def vet(self, url: str, *, trusted: bool) -> Answer:
        """The addresses that we may connect to. An empty one is left to the proxy."""
        try:
            answer = await self._resolver.resolve(hostname_of(url))
        except FetchError:
            if proxy_for(url, self._proxies) is None:
                raise
            return Answer(("",), self._frontier.clock() + _UNRESOLVED_SECONDS)
        if trusted or self._frontier.settings.allow_private:
            return answer
        public = tuple(address for address in answer.addresses if not is_private(address))
        # A proxy chooses among the addresses itself, so there all must be public.
        if not public or (public != answer.addresses and proxy_for(url, self._proxies)):
            private = next(filter(is_private, answer.addresses))
            raise FetchError(Reason.PRIVATE, f"{private} is private; --allow-private permits it")
        return answer._replace(addresses=public)

    def assign(self, host: Host, answer: Answer) -> None:
        host.addresses, host.address_expires = answer
        if host.address not in host.addresses or not host.gates:
            self._use(host, host.addresses[0])

    def try_next(self, host: Host, failed: str) -> bool:
        """Moves a host off an address. Returns false once all have failed in a row."""
        host.unreachable.add(failed)
        untried = [address for address in host.addresses if address not in host.unreachable]
        if not untried:
            host.unreachable.clear()
        self._use(host, (untried or host.addresses)[0])
        return bool(untried)

    def gates_of(self, pace: HostLimiter, site: Site, address: str) -> Sequence[RateLimiter]:
        gates: list[RateLimiter] = [pace, site.gate] if site.gate.gap else [pace]
        if address and (gap := self._frontier.settings.ip_gap):
            if (gate := self.gates.get(address)) is None:
                gate = self.gates[address] = RateLimiter(gap, ours=False)
                gate.wanted_at, self.has_new_gates = self._frontier.clock(), True
            gates.append(gate)
        return gates

    async def close(self) -> None:
        await self._resolver.close()

    def _use(self, host: Host, address: str) -> None:
        host.address, host.gates = address, self.gates_of(host.pace, host.site, address)
