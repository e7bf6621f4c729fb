"""A seeded web on loopback, for the demo, tests and benchmarks."""

import asyncio
import random
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self, cast

from gossamer import platform

_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
_BRANCHES = 4


class Hit(NamedTuple):
    """One request in the synthetic web's log."""

    time: float  # on the monotonic clock
    site: int
    page: int | None  # None for anything but a page
    source: str


@dataclass
class SyntheticWeb:
    """A reproducible set of linked sites, served on loopback while the context is open.

    Site `n` is `site-n.localhost` or, with `own_addresses` (Linux only), an IP of its own.
    """

    sites: int = 10
    pages: int = 1000  # in all
    skew: float = 1.0  # a site's size falls with this power of its rank
    page_size: int = 8000
    links: int = 20
    internal: float = 0.9
    latency: float | Callable[[int, str], float] = 0.0  # or by site and source address
    seed: int = 0
    own_addresses: bool = False
    port: int = 0
    log: list[Hit] = field(default_factory=list, repr=False)

    @cached_property
    def sizes(self) -> Sequence[int]:
        weights = [rank**-self.skew for rank in range(1, self.sites + 1)]
        scale = (self.pages - self.sites) / sum(weights)
        sizes = [1 + int(weight * scale) for weight in weights]
        sizes[0] += self.pages - sum(sizes)
        random.Random(self.seed).shuffle(sizes)
        return sizes

    @cached_property
    def _sentences(self) -> list[str]:
        rng = random.Random(self.seed)
        words = ["".join(rng.choices(_SYLLABLES, k=rng.randint(1, 4))) for _ in range(3000)]
        return [" ".join(rng.choices(words, k=14)).capitalize() + "." for _ in range(3000)]

    def host(self, site: int) -> str:
        return (
            f"127.9.{site // 250}.{site % 250 + 1}"
            if self.own_addresses
            else f"site-{site}.localhost"
        )

    def url(self, site: int, page: int = 0) -> str:
        return f"http://{self.host(site)}:{self.port}/{f'p/{page}' if page else ''}"

    @property
    def seeds(self) -> list[str]:
        return [self.url(site) for site in range(self.sites)]

    def links_of(self, site: int, page: int) -> list[tuple[int, int]]:
        """A page's children in a tree, which makes every page reachable, and then random links."""
        rng = random.Random(hash((self.seed, site, page)))
        first = page * _BRANCHES + 1
        links = [(site, child) for child in range(first, min(first + _BRANCHES, self.sizes[site]))]
        while len(links) < self.links:
            target = site if rng.random() < self.internal else rng.randrange(self.sites)
            links.append((target, int(self.sizes[target] * rng.random() ** 3)))
        return links

    def html(self, site: int, page: int) -> bytes:
        rng = random.Random(hash((self.seed, site, page, 1)))
        links = "".join(
            f'<li><a href="{self.url(s, p) if s != site else f"/p/{p}" if p else "/"}">Page {p}</a>'
            for s, p in self.links_of(site, page)
        )
        sentences = rng.choices(self._sentences, k=max(1, (self.page_size - len(links)) // 90))
        title = f"Page {page} of site {site}"
        return (
            f"<!doctype html><html lang=en><title>{title}</title><nav><ul>{links}</ul></nav>"
            f"<main><h1>{title}</h1><p>{'<p>'.join(sentences)}</main></html>"
        ).encode()

    def answer(self, request: bytes, source: str, arrived: float) -> tuple[bytes, float]:
        """The response, and how long to hold it back."""
        path = request.split(b" ", 2)[1].decode()
        host = request.partition(b"\r\nHost: ")[2].partition(b":")[0].decode()
        site = self._numbers.get(host, -1)
        number = "0" if path == "/" else path.removeprefix("/p/")
        page = (
            int(number)
            if site >= 0 and number.isdigit() and int(number) < self.sizes[site]
            else None
        )
        self.log.append(Hit(time=arrived, site=site, page=page, source=source))
        status, body = (
            (b"404 Not Found", b"") if page is None else (b"200 OK", self.html(site, page))
        )
        head = (
            b"HTTP/1.1 %b\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %d\r\n\r\n"
        )
        delay = self.latency(site, source) if callable(self.latency) else self.latency
        return head % (status, len(body)) + body, delay

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {self.host(site): site for site in range(self.sites)}

    def __enter__(self) -> Self:
        import uvloop

        self._loop = loop = uvloop.new_event_loop()
        self._servers = []
        for address in list(self._numbers) if self.own_addresses else ["127.0.0.1"]:
            listen = loop.create_server(lambda: _Connection(self), address, self.port, backlog=4096)
            self._servers.append(server := loop.run_until_complete(listen))
            self.port = cast(asyncio.Server, server).sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        for server in self._servers:
            server.close()
        self._loop.close()


class _Connection(asyncio.Protocol):
    """Serves one HTTP connection to the synthetic web."""

    def __init__(self, web: SyntheticWeb) -> None:
        self._web, self._pending = web, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._source = (transport.get_extra_info("peername") or ("",))[0]

    def data_received(self, data: bytes) -> None:
        *requests, self._pending = (self._pending + data).split(b"\r\n\r\n")
        for request in requests:
            # The kernel's time of arrival does not depend on when this thread gets to run.
            arrived = platform.last_arrival(self._transport.get_extra_info("socket"))
            response, delay = self._web.answer(request, self._source, arrived)
            if delay:
                asyncio.get_running_loop().call_later(delay, self._send, response)
            else:
                self._send(response)

    def _send(self, response: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(response)
