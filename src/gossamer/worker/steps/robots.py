"""What comes before a host's first page: its address, then its robots.txt."""

import asyncio
import time

from gossamer.fetch.codings import decode
from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.http1.transport import Unreachable
from gossamer.fetch.response import TruncationKind
from gossamer.frontier.links.router import Router
from gossamer.frontier.politeness import retries
from gossamer.frontier.politeness.limiters import HostLimiter, backoff
from gossamer.frontier.queues.host import ROBOTS_LIFETIME, Host
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link, State
from gossamer.web.rules import limits
from gossamer.web.rules.robots import Robots
from gossamer.web.urls.keys import key_of
from gossamer.worker.steps.addresses import Addresses
from gossamer.worker.steps.fetch import Fetched, Fetcher, Route
from gossamer.worker.steps.follow import offer_sitemaps
from gossamer.worker.steps.record import Recorder

_STALE_ROBOTS_SECONDS = 3600.0  # an old copy serves this long before the next try
_PARSED_ON_THE_LOOP = 50_000
_NO_HTTPS = (Reason.CONNECTION, Reason.TLS, Reason.TIMEOUT)


class Preparer:
    def __init__(
        self, router: Router, addresses: Addresses, fetcher: Fetcher, recorder: Recorder
    ) -> None:
        self._router, self._frontier = router, router.frontier
        self._addresses, self._fetcher, self._recorder = addresses, fetcher, recorder

    async def find_address(self, host: Host) -> None:
        url = f"{host.origin}/"
        try:
            answer = await self._addresses.vet(url, trusted=host.site.trusts(url))
        except FetchError as error:
            if error.verdict.reason == Reason.PRIVATE:
                host.barred, host.gates = error.verdict, ()
                host.address_expires = float("inf")
            else:
                self._set_back(host, error)
        else:
            host.barred = None
            self._addresses.assign(host, answer)
            host.address_is_unused = True

    async def read_robots(self, host: Host) -> None:
        address = host.address
        try:
            body = await self._fetch_robots(host)
        except FetchError as error:
            if not (isinstance(error, Unreachable) and self._addresses.try_next(host, address)):
                self._robots_failed(host, error)
            return
        finally:
            self._frontier.scheduler.finish(host.pace, time.monotonic())
        if len(body) > _PARSED_ON_THE_LOOP:
            robots = await asyncio.to_thread(Robots, body, self._frontier.token)
        else:
            robots = Robots(body, self._frontier.token)
        host.attempts = 0
        self._frontier.update_host(host, host.state._replace(robots=body, robots_at=time.time()))
        self._frontier.learn_robots(host, robots)
        offer_sitemaps(self._router, host)

    async def _fetch_robots(self, host: Host) -> bytes:
        """Empty where RFC 9309 allows everything."""
        url, route = (
            f"{host.origin}/robots.txt",
            Route(host.site.jar, host.address, host.pace, host.gates),
        )
        for hop in range(limits.ROBOTS_REDIRECTS + 1):
            fetched = await (self._follow(host, url) if hop else self._request(url, route))
            if not hop:
                host.site.note_connect(fetched.response.connect)
            link = Link(url, key_of(url), Kind.ROBOTS)
            digested = await self._recorder.digest(host.site, link, fetched)
            target = self._recorder.record(host.site, link, fetched, digested).location
            if target is None:
                return self._rules_in(host, fetched)
            url = target
        return b""

    async def _request(self, url: str, route: Route) -> Fetched:
        fetched = await self._fetcher.fetch(url, route, {}, max_body=limits.ROBOTS_BYTES + 1)
        route.pace.rest(time.monotonic(), fetched.response.duration)
        return fetched

    async def _follow(self, host: Host, url: str) -> Fetched:
        """A later hop. It keeps to the pace of the host that it goes to, if we hold that site."""
        trusted = host.site.trusts(url) or (host.site.trusts(host.origin) and host.is_private)
        address = (await self._addresses.vet(url, trusted=trusted)).addresses[0]
        held = self._frontier.sites.get(self._router.sites.site_of_url(url))
        pace = held.pace_of(url) if held else HostLimiter(host.site.delay, 1, host.pace.sent_at)
        gates = self._addresses.gates_of(pace, held or host.site, address)
        route = Route(held.jar if held else CookieJar(), address, pace, gates)
        if pace is host.pace:
            return await self._request(url, route)
        # Two hosts may redirect to each other, so neither may wait while it holds its own slot.
        scheduler = self._frontier.scheduler
        scheduler.finish(host.pace, time.monotonic())
        try:
            await _take_slot(pace)
            try:
                return await self._request(url, route)
            except Unreachable as error:
                raise FetchError(*error.verdict, retry=True) from None
            finally:
                scheduler.finish(pace, time.monotonic())
        finally:
            await _take_slot(host.pace)

    def _rules_in(self, host: Host, fetched: Fetched) -> bytes:
        response = fetched.response
        status = response.head.status
        if status == 429 or status >= 500:
            verdict = Verdict(Reason.HTTP, f"HTTP {status}")
            if wait := response.head.retry_after(response.time):
                retries.hold(self._frontier, host, wait, verdict)
            raise FetchError(*verdict, retry=True)
        if status >= 300:
            return b""
        if response.truncation and response.truncation.cut != TruncationKind.LENGTH:
            raise FetchError(Reason.TRUNCATED, response.truncation.detail, retry=True)
        limit = limits.ROBOTS_BYTES + 1
        return decode(response.head, response.body.start(limit), limit).data

    def _robots_failed(self, host: Host, error: FetchError) -> None:
        reason, detail = error.verdict
        if host.robots is not None:
            checked = time.time() - ROBOTS_LIFETIME + _STALE_ROBOTS_SECONDS
            self._frontier.update_host(host, host.state._replace(robots_at=checked))
        elif not (reason in _NO_HTTPS and self._fall_back_to_http(host, error.verdict)):
            self._set_back(host, FetchError(reason, f"robots.txt: {detail}", retry=error.retry))

    def _fall_back_to_http(self, host: Host, verdict: Verdict) -> bool:
        """For a seed that was a bare host name."""
        url = host.peek()
        if url is None or not url.flags & Flag.SCHEME_GUESSED:
            return False
        host.take(url)
        tried = verdict._replace(detail=f"{verdict.detail}; tried over HTTP instead")
        self._frontier.settle(host.site, url, State.REFUSED, tried)
        plain = url.url.replace("https", "http", 1)
        flags = url.flags & ~Flag.SCHEME_GUESSED
        self._router.site_load(
            host.site, Link(plain, key_of(plain), flags=flags, link_score=url.link_score)
        )
        return True

    def _set_back(self, host: Host, error: FetchError) -> None:
        host.attempts += 1
        if host.state.parked:
            return
        if error.retry and host.attempts <= limits.RETRIES:
            retries.hold(self._frontier, host, backoff(host.attempts), error.verdict)
        else:
            retries.park(self._frontier, host, error.verdict)


async def _take_slot(pace: HostLimiter) -> None:
    while pace.in_flight >= pace.limit:
        await asyncio.sleep(0.01)
    pace.in_flight += 1
