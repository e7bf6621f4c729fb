"""One request: its cookies and credentials, and the last look at the gates before it goes."""

import time
from collections.abc import Callable, Mapping, Sequence

import msgspec

from gossamer.fetch.access import Access, without_cookies
from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.head import Head
from gossamer.fetch.http1.transport import Http1Transport
from gossamer.fetch.request import RequestWriter
from gossamer.fetch.response import Response
from gossamer.frontier.links.router import signature
from gossamer.frontier.politeness.limiters import (
    NEVER,
    HostLimiter,
    RateLimiter,
    clear_to_send,
    note_sent,
)
from gossamer.frontier.site import Site
from gossamer.web.urls.parts import origin_of


class Route(msgspec.Struct, gc=False):
    jar: CookieJar
    address: str
    pace: HostLimiter
    gates: Sequence[RateLimiter]


class Fetched(msgspec.Struct, gc=False):
    url: str
    request: bytes  # neither this nor the response's raw head holds a credential
    response: Response
    asked: int  # see `signature`


class Fetcher:
    def __init__(self, client: Http1Transport, requests: RequestWriter, access: Access) -> None:
        self.client = client
        self.fence = NEVER  # nothing is sent past this moment: by then the lease may be another's
        self._requests = requests
        self._logins = access.logins
        # Cookies set in reply to a credential are credentials, so these jars are never stored.
        self._secret_jars = {
            origin: CookieJar(login.cookies) for origin, login in self._logins.items()
        }

    def cookies_for(self, site: Site, url: str) -> str:
        return self._jar_for(site.jar, url).header_for(url, time.time())

    async def fetch(
        self,
        url: str,
        route: Route,
        headers: Mapping[str, str],
        inspect: Callable[[Head], None] | None = None,
        max_body: int | None = None,
    ) -> Fetched:
        login = self._logins.get(origin_of(url)) if self._logins else None
        jar = self._jar_for(route.jar, url)
        cookies = jar.header_for(url, time.time())
        request = self._requests.write(url, cookies, headers, login)
        response = await self.client.fetch(
            url, route.address, request.sent, _Turn(self, route), inspect, max_body
        )
        head = response.head
        if "set-cookie" in head.headers:
            jar.receive(url, head.headers["set-cookie"], response.time)
        if request.sent is not request.archived:
            head.raw = without_cookies(head.raw)
        asked = signature(url, cookies) if 300 <= head.status < 400 else 0
        return Fetched(url, request.archived, response, asked)

    def _jar_for(self, ordinary: CookieJar, url: str) -> CookieJar:
        return self._secret_jars.get(origin_of(url), ordinary) if self._logins else ordinary


class _Turn(msgspec.Struct, gc=False):
    fetcher: Fetcher
    route: Route

    def time_to_wait(self) -> float:
        now, route = time.monotonic(), self.route
        return 0.05 if now > self.fetcher.fence else clear_to_send(route.pace, route.gates, now)

    def note_sent(self) -> None:
        note_sent(self.route.gates, time.monotonic())
