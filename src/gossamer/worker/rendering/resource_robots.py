"""The robots.txt of the hosts that pages send requests to."""

import asyncio
import time
from collections import OrderedDict

from gossamer.fetch.codings import decode
from gossamer.fetch.request import Request
from gossamer.fetch.response import TruncationKind
from gossamer.frontier.queues.host import ROBOTS_LIFETIME, Host
from gossamer.model.reasons import FetchError, Reason
from gossamer.model.urls import Kind
from gossamer.web.rules import limits
from gossamer.web.rules.robots import Robots
from gossamer.web.urls.parts import origin_of
from gossamer.web.urls.resolve import resolve
from gossamer.worker.rendering.destinations import Destination, Destinations, recent
from gossamer.worker.rendering.sender import Sender
from gossamer.worker.steps.fetch import Fetcher

_RETRY_SECONDS = 30.0


class _Entry:
    """One origin's rules, which only one page at a time may fetch."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.robots: Robots | None = None
        self.expires = 0.0


class ResourceRobots:
    """Uses the frontier's copy of a robots.txt if it has one, and otherwise fetches its own."""

    def __init__(
        self, destinations: Destinations, sender: Sender, fetcher: Fetcher, token: str
    ) -> None:
        self._misuses_login = fetcher.redirect_misuses_login
        self._destinations, self._sender, self._token = destinations, sender, token
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    async def of(self, page: Host, to: Destination, url: str) -> Robots | None:
        """Returns None while the file cannot be had, which forbids everything."""
        if (
            to.host
            and to.host.robots
            and (to.host is page or not to.host.needs_robots(time.time()))
        ):
            return to.host.robots
        entry = recent(self._entries, origin_of(url), _Entry)
        async with entry.lock:
            if entry.expires < time.monotonic():
                try:
                    body = await self._download(page, f"{origin_of(url)}/robots.txt")
                except FetchError:
                    entry.expires = time.monotonic() + _RETRY_SECONDS
                else:
                    entry.robots = await asyncio.to_thread(Robots, body, self._token)
                    entry.expires = time.monotonic() + ROBOTS_LIFETIME
        return entry.robots

    async def _download(self, page: Host, url: str) -> bytes:
        limit = limits.ROBOTS_BYTES + 1
        for _ in range(limits.ROBOTS_REDIRECTS + 1):
            to = await self._destinations.find(page, url)
            sent = await self._sender.send(
                page.site, to, Request(url, {}), max_body=lambda: limit, kind=Kind.ROBOTS
            )
            head, cut = sent.fetched.response.head, sent.fetched.response.truncation
            target = head.location and resolve(url, head.location)
            if target and not self._misuses_login(url, target):
                url = target
            elif (
                head.status == 429
                or head.status >= 500
                or (cut and cut.cut != TruncationKind.LENGTH)
            ):
                raise FetchError(Reason.HTTP, f"HTTP {head.status}")
            elif head.status < 300:
                return decode(head, sent.fetched.response.body.start(limit), limit).data
            else:
                break
        return b""
