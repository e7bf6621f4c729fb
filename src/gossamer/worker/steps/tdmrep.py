"""Step 2, once a day for each host: fetch its tdmrep.json, which TDMRep wants before any page."""

import time

from gossamer.fetch.transport import Unreachable
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.queues.host import ROBOTS_LIFETIME, Host, is_fresh
from gossamer.model.reasons import FetchError
from gossamer.model.urls import Kind, Link
from gossamer.web.rules import limits
from gossamer.web.rules.tdmrep import TDMREP_PATH, TdmRep
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.parts import path_of
from gossamer.web.urls.resolve import resolve
from gossamer.worker.steps.fetch import Fetcher
from gossamer.worker.steps.parse import Parser
from gossamer.worker.steps.record import Recorder
from gossamer.worker.steps.robots import RobotsFetcher

_UNREACHABLE_SECONDS = 10.0  # a request that never arrived is tried again after this long


class TdmRepFetcher:
    """Stores a host's tdmrep.json with the host. A failure keeps the old copy, and stops no page."""

    def __init__(
        self,
        frontier: Frontier,
        robots: RobotsFetcher,
        fetcher: Fetcher,
        parser: Parser,
        recorder: Recorder,
    ) -> None:
        self._frontier, self._robots, self._fetcher = frontier, robots, fetcher
        self._parser, self._recorder = parser, recorder

    def is_due(self, host: Host, wall_time: float) -> bool:
        if is_fresh(host.state.tdmrep_at, wall_time):
            return False
        if self._frontier.run_state.checks_links or host.address.refusal or host.robots is None:
            return False
        return not host.robots.forbids(TDMREP_PATH) or self._frontier.url_filter.ignores(
            "robots", host.site, host.origin + TDMREP_PATH
        )

    async def fetch(self, host: Host) -> None:
        """The caller has started a request at the scheduler, and this finishes it."""
        body, age = host.state.tdmrep, 0.0
        try:
            body = await self._download(host)
        except Unreachable:
            age = ROBOTS_LIFETIME - _UNREACHABLE_SECONDS
        except FetchError:
            pass
        finally:
            self._frontier.scheduler.finish(host.limiter, time.monotonic())
        host.tdmrep = TdmRep(body) if body else None
        state = host.state._replace(tdmrep=body, tdmrep_at=time.time() - age)
        self._frontier.update_host(host, state)

    async def _download(self, host: Host) -> bytes | None:
        """Most hosts have no such file, and their answer is not archived."""
        url = host.origin + TDMREP_PATH
        for hop in range(limits.ROBOTS_REDIRECTS + 1):
            fetched = await self._robots.request(host, url, is_redirect=hop > 0)
            if location := fetched.response.head.location:
                target = resolve(url, location)
                # A missing file often redirects to a home page or a login form.
                if not target or not path_of(target).partition("?")[0].endswith(".json"):
                    break
                if self._fetcher.redirect_misuses_login(url, target):
                    break
                url = target
                continue
            if not TdmRep(body := self._robots.body_of(host, fetched.response)).has_rules:
                break
            if path_of(url) == TDMREP_PATH:  # a repair would take any other for a page
                link = Link(url, key_of(url), Kind.ROBOTS)
                parsed = await self._parser.parse(host.site, link, fetched)
                self._recorder.record(host.site, link, parsed)
            return body
        return None
