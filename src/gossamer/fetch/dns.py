"""Asynchronous name lookups, cached for as long as each answer's TTL allows."""

import asyncio
import socket
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from gossamer.model.reasons import FetchError, Reason
from gossamer.web.urls.addresses import is_private
from gossamer.web.urls.resolve import is_ip_literal

_CACHED_NAMES = 20_000
_SHORTEST_TTL = 1.0  # the hosts file gives no TTL
_NO_SUCH_NAME = (1, 4, 8)  # c-ares: no data, not found, bad name


class Answer(NamedTuple):
    """The addresses of a host name."""

    addresses: tuple[str, ...]
    expires: float  # on the monotonic clock


class Resolver:
    """A caching DNS resolver."""

    def __init__(self, servers: Sequence[str] = ()) -> None:
        self._servers = list(servers)
        self._channel: Any = None
        self.found_at = float("-inf")  # when a name server last gave an address
        self.knows_public_names = False  # from a name server, and not from the hosts file
        self._answers: dict[str, Answer] = {}

    async def resolve(self, hostname: str) -> Answer:
        if is_ip_literal(hostname):
            return Answer((hostname.strip("[]"),), float("inf"))
        answer = self._answers.pop(hostname, None)
        if answer is None or answer.expires <= time.monotonic():
            answer = await self._ask(hostname)
        self._answers[hostname] = answer
        if len(self._answers) > _CACHED_NAMES:
            del self._answers[next(iter(self._answers))]
        return answer

    async def _ask(self, hostname: str) -> Answer:
        nodes = await self._records(hostname, socket.AF_UNSPEC) or await self._ask_again(hostname)
        # Sorted, so that hosts on the same servers pick the same address and share its rate limit.
        found = {node.addr[0].decode() for node in nodes}
        addresses = sorted(found, key=lambda address: (":" in address, address))
        ttl = max(min(node.ttl for node in nodes), _SHORTEST_TTL)
        self.found_at = time.monotonic()
        if not self.knows_public_names and any(node.ttl for node in nodes):
            self.knows_public_names = not all(map(is_private, addresses))
        return Answer(tuple(addresses), self.found_at + ttl)

    async def _ask_again(self, hostname: str) -> list[Any]:
        """Asks for A and AAAA apart. Asked for both, c-ares lets an empty answer hide a failure."""
        for family in (socket.AF_INET, socket.AF_INET6):
            if nodes := await self._records(hostname, family):
                return nodes
        raise FetchError(Reason.DNS, f"{hostname} has no address")

    async def _records(self, hostname: str, family: socket.AddressFamily) -> list[Any]:
        import aiodns

        if self._channel is None:
            loop = asyncio.get_running_loop()
            self._channel = aiodns.DNSResolver(self._servers or None, loop, timeout=3, tries=2)
        try:
            result = await self._channel.getaddrinfo(hostname, family, type=socket.SOCK_STREAM)
        except aiodns.error.DNSError as error:
            if error.args[0] in _NO_SUCH_NAME:
                return []
            raise FetchError(Reason.DNS, f"{hostname}: {error.args[1]}", retry=True) from None
        except UnicodeError:
            raise FetchError(Reason.DNS, f"{hostname} is not a valid name") from None
        return list(result.nodes)

    async def close(self) -> None:
        if self._channel is not None:
            await self._channel.close()
