"""Step 2, once a day for each host: fetch its robots.txt."""

import asyncio
import time
from contextlib import suppress

from gossamer.fetch.codings import decode
from gossamer.fetch.connectivity import Connectivity
from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.limiters import HostLimiter
from gossamer.fetch.response import Fetched, Response, TruncationKind
from gossamer.fetch.transport import Unreachable
from gossamer.frontier.links.router import Router
from gossamer.frontier.politeness import retries
from gossamer.frontier.queues.host import ROBOTS_LIFETIME, Host
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link, State
from gossamer.web.rules import limits
from gossamer.web.rules.robots import Robots
from gossamer.web.urls.keys import key_of
from gossamer.worker.steps.addresses import Addresses
from gossamer.worker.steps.fetch import Fetcher, Route
from gossamer.worker.steps.follow_sitemaps import follow_robots_sitemaps
from gossamer.worker.steps.parse import Parser
from gossamer.worker.steps.record import Recorder

_STALE_ROBOTS_SECONDS = 3600.0  # after a failure, the old copy is used for this long
_PARSED_ON_THE_LOOP = 50_000
_BROKEN = Verdict(Reason.HTTP, "HTTP 500")  # unlike 503 or 429, it does not ask us to wait
_MAY_LACK_HTTPS = (Reason.CONNECTION, Reason.TLS, Reason.TIMEOUT)


class RobotsFetcher:
    """Fetches and archives a host's robots.txt, and gives its rules to the frontier."""

    def __init__(
        self,
        router: Router,
        addresses: Addresses,
        fetcher: Fetcher,
        parser: Parser,
        recorder: Recorder,
        connectivity: Connectivity,
    ) -> None:
        self._connectivity = connectivity
        self._router, self._frontier = router, router.frontier
        self._addresses, self._fetcher = addresses, fetcher
        self._parser, self._recorder = parser, recorder

    async def fetch(self, host: Host) -> None:
        """The caller has started a request at the scheduler, and this finishes it."""
        frontier = self._frontier
        try:
            body = await self._download(host)
        except FetchError as error:
            if not self._addresses.try_next(host, error):
                await self._handle_failure(host, error)
            return
        finally:
            frontier.scheduler.finish(host.limiter, time.monotonic())
        if len(body) > _PARSED_ON_THE_LOOP:
            robots = await asyncio.to_thread(Robots, body, frontier.robots_token)
        else:
            robots = Robots(body, frontier.robots_token)
        self._connectivity.note_server(host.origin, host.address.current)
        if host.streak and not host.streak.urls:
            host.streak = None
        frontier.update_host(host, host.state._replace(robots=body, robots_at=time.time()))
        frontier.set_robots(host, robots)
        follow_robots_sitemaps(self._router, host)

    async def _download(self, host: Host) -> bytes:
        """Returns an empty file where RFC 9309 allows everything."""
        url, site = f"{host.origin}/robots.txt", host.site
        for hop in range(limits.ROBOTS_REDIRECTS + 1):
            fetched = await self.request(host, url, is_redirect=hop > 0)
            if not hop:
                site.stats.note_connect(fetched.response.connect)
            if self._fetcher.may_be_login_page(fetched):
                return self.body_of(host, fetched.response)  # and it is not archived
            link = Link(url, key_of(url), Kind.ROBOTS)
            parsed = await self._parser.parse(site, link, fetched)
            if (target := self._recorder.record(site, link, parsed).location) is None:
                return self.body_of(host, fetched.response)
            if self._fetcher.redirect_misuses_login(url, target):
                break
            url = target
        return b""

    async def request(self, host: Host, url: str, *, is_redirect: bool) -> Fetched:
        """Asks for a file of the host's rules, or for the URL that it has redirected to."""
        if is_redirect:
            return await self._request_redirect(host, url)
        return await self._request(url, Route.to(host))

    async def _request(self, url: str, route: Route) -> Fetched:
        return await self._fetcher.fetch(url, route, {}, max_body=limits.ROBOTS_BYTES + 1)

    async def _request_redirect(self, host: Host, url: str) -> Fetched:
        hosts = host.site.hosts
        trusted = hosts.trusts(url) or (hosts.trusts(host.origin) and host.address.is_private)
        *others, last = (await self._addresses.allowed_addresses(url, trusted=trusted)).addresses
        for address in others:
            with suppress(Unreachable):
                return await self._request_at(host, url, address)
        try:
            return await self._request_at(host, url, last)
        except Unreachable as error:
            # It must not pass for a failure of the host's own address.
            raise FetchError(*error.verdict, retry=True) from None

    async def _request_at(self, host: Host, url: str, address: str) -> Fetched:
        """Keeps to the rate limits of the target's host, if this worker holds that site."""
        if site := self._frontier.site_named(self._router.sites.site_of_url(url), host.site):
            limiter, cookies = site.hosts.limiter_for(url), site.cookies
        else:
            limiter, cookies = (
                HostLimiter(host.site.limits.delay, 1, host.limiter.sent_at),
                CookieJar(),
            )
        limiters = self._addresses.limiters_for(limiter, site or host.site, address)
        route = Route(cookies=cookies, address=address, limiter=limiter, limiters=limiters)
        if limiter is host.limiter:
            return await self._request(url, route)
        # Two hosts may redirect to each other, so neither may wait while it holds its own slot.
        scheduler = self._frontier.scheduler
        scheduler.finish(host.limiter, time.monotonic())
        try:
            await _take_slot(limiter)
            try:
                return await self._request(url, route)
            finally:
                scheduler.finish(limiter, time.monotonic())
        finally:
            await _take_slot(host.limiter)

    def body_of(self, host: Host, response: Response) -> bytes:
        status = response.head.status
        if status == 429 or status >= 500:
            verdict = Verdict(Reason.HTTP, f"HTTP {status}")
            if wait := response.head.retry_after(response.time):
                retries.pause_host(self._frontier, host, wait, verdict)
            raise FetchError(*verdict, retry=True)
        if status >= 300:
            return b""
        if response.truncation and response.truncation.cut != TruncationKind.LENGTH:
            raise FetchError(Reason.TRUNCATED, response.truncation.detail, retry=True)
        limit = limits.ROBOTS_BYTES + 1
        body = decode(response.head, response.body.start(limit), limit).data
        return self._fetcher.secrets.hide_bytes(body)

    async def _handle_failure(self, host: Host, error: FetchError) -> None:
        reason, detail = error.verdict
        ignores_rules = self._frontier.url_filter.ignores("robots", host.site, f"{host.origin}/")
        if host.robots is None and ignores_rules and error.verdict == _BROKEN:
            # It is not stored, so a later run that obeys robots.txt does not take it for consent.
            self._frontier.set_robots(host, Robots(b"", self._frontier.robots_token))
        if host.robots is not None and not isinstance(error, Unreachable):
            checked = time.time() - ROBOTS_LIFETIME + _STALE_ROBOTS_SECONDS
            self._frontier.update_host(host, host.state._replace(robots_at=checked))
            return
        patience = await self._connectivity.patience_after(host.origin, error)
        may_lack_https = reason in _MAY_LACK_HTTPS and not patience
        if not (may_lack_https and self._fall_back_to_http(host, error.verdict)):
            error = FetchError(reason, f"robots.txt: {detail}", retry=error.retry)
            retries.handle_preparation_failure(self._frontier, host, error, patience)

    def _fall_back_to_http(self, host: Host, verdict: Verdict) -> bool:
        """Replaces a seed that was a bare host name by its HTTP form."""
        url = host.queue.peek()
        if url is None or not url.flags & Flag.SCHEME_GUESSED:
            return False
        host.queue.remove(url)
        tried = verdict._replace(detail=f"{verdict.detail}; tried over HTTP instead")
        self._frontier.set_state(host.site, url, State.REFUSED, tried)
        plain, flags = url.url.replace("https", "http", 1), url.flags & ~Flag.SCHEME_GUESSED
        link = Link(plain, key_of(plain), flags=flags, link_score=url.link_score)
        self._router.seen.accept(host.site, link)
        return True


async def _take_slot(limiter: HostLimiter) -> None:
    while limiter.in_flight >= limiter.limit:
        await asyncio.sleep(0.01)
    limiter.in_flight += 1
