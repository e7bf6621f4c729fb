"""Step 2, once a day for each host: fetch its robots.txt."""

import time
from functools import partial

from gossamer.fetch.client import Client, Keep
from gossamer.fetch.connectivity import Connectivity
from gossamer.fetch.failures import HostUnavailable
from gossamer.fetch.request import Purpose
from gossamer.fetch.response import Fetched
from gossamer.fetch.rule_files import is_html, parse_robots
from gossamer.fetch.transport import Unreachable
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.site import Host, Site
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link, State
from gossamer.web.rules import limits
from gossamer.web.rules.robots import Robots
from gossamer.web.urls.keys import key_of
from gossamer.worker.steps.destinations import CrawlDestinations
from gossamer.worker.steps.follow_sitemaps import follow_robots_sitemaps
from gossamer.worker.steps.parse import Parser
from gossamer.worker.steps.record import Recorder

_STALE_ROBOTS_SECONDS = 3600.0  # after a failure, the old copy is used for this long
_BROKEN = Verdict(Reason.HTTP, "HTTP 500")  # unlike 503 or 429, it does not ask us to wait
_MAY_LACK_HTTPS = (Reason.CONNECTION, Reason.TLS, Reason.TIMEOUT)


class RuleFiles:
    """Downloads and archives the files in which a host states its rules."""

    def __init__(
        self, client: Client, destinations: CrawlDestinations, parser: Parser, recorder: Recorder
    ) -> None:
        self._client, self._destinations = client, destinations
        self._parser, self._recorder = parser, recorder

    async def download(self, host: Host, path: str, keep: Keep, *, suffix: str = "") -> bytes:
        """Finishes the request that the caller has started at the scheduler.

        The client takes the slot again at once, and each redirect takes one of its own host. So two
        hosts that redirect to each other never wait while they hold a slot.
        """
        self._destinations.frontier.finish_request(host.limiter, time.monotonic())
        find = partial(self._destinations.find, host, Purpose.RULES)
        return await self._client.download_rules(host.origin + path, find, keep, suffix=suffix)

    async def archive(self, site: Site, fetched: Fetched) -> None:
        """A private site may have answered with its page for guests, which is left out."""
        login = self._client.credentials.login_for(fetched.url)
        if not (login and login.has_session and is_html(fetched.response)):
            link = Link(fetched.url, key_of(fetched.url), Kind.ROBOTS)
            self._recorder.record(site, link, await self._parser.parse(site, link, fetched))


class RobotsFetcher:
    """Fetches and archives a host's robots.txt, and gives its rules to the frontier."""

    def __init__(self, frontier: Frontier, files: RuleFiles, connectivity: Connectivity) -> None:
        self._connectivity = connectivity
        self._frontier = frontier
        self._files = files

    async def fetch(self, host: Host) -> None:
        """The caller has started a request at the scheduler, and this finishes it."""
        frontier = self._frontier
        try:
            body = await self._files.download(host, "/robots.txt", partial(self._keep, host))
        except FetchError as error:
            await self._handle_failure(host, error)
            return
        robots = await parse_robots(body, frontier.robots_token)
        self._connectivity.note_server(host.origin, host.address.current)
        if host.streak and not host.streak.urls:
            host.streak = None
        frontier.update_host(host, host.state._replace(robots=body, robots_at=time.time()))
        frontier.set_robots(host, robots)
        follow_robots_sitemaps(self._frontier, host)

    async def _keep(self, host: Host, fetched: Fetched) -> None:
        if fetched.url == f"{host.origin}/robots.txt":
            host.site.stats.note_connect(fetched.response.connect)
        await self._files.archive(host.site, fetched)

    async def _handle_failure(self, host: Host, error: FetchError) -> None:
        reason, detail = error.verdict
        ignores_rules = self._frontier.url_filter.ignores("robots", host.site, f"{host.origin}/")
        if host.robots is None and ignores_rules and error.verdict == _BROKEN:
            # It is not stored, so a later run that obeys robots.txt does not take it for consent.
            self._frontier.set_robots(host, Robots(b"", self._frontier.robots_token))
        if host.robots is not None and not isinstance(error, Unreachable):
            checked = time.time() - limits.ROBOTS_LIFETIME + _STALE_ROBOTS_SECONDS
            self._frontier.update_host(host, host.state._replace(robots_at=checked))
            return
        if isinstance(error, HostUnavailable):  # it has redirected to a host that is paused
            self._frontier.pause_host(host, error.seconds, Verdict(reason, f"robots.txt: {detail}"))
            return
        outage_limit = await self._connectivity.outage_limit_after(host.origin, error)
        may_lack_https = reason in _MAY_LACK_HTTPS and not outage_limit
        if not (may_lack_https and self._fall_back_to_http(host, error.verdict)):
            error = FetchError(reason, f"robots.txt: {detail}", retry=error.retry)
            self._frontier.handle_preparation_failure(host, error, outage_limit)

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
        self._frontier.receive(host.site, [link])
        return True
