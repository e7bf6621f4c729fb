"""One URL's turn: fetch it, record the answer, and follow what it links to."""

import time

from msgspec.structs import replace

from gossamer import log
from gossamer.fetch.head import REDIRECT_STATUSES, Head
from gossamer.fetch.http1.transport import Unreachable
from gossamer.fetch.response import TruncationKind
from gossamer.frontier.links.router import Router
from gossamer.frontier.politeness import retries
from gossamer.frontier.queues.host import Host
from gossamer.frontier.recrawl import versions
from gossamer.model.captures import Capture, Change
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.model.urls import Flag, Kind, State, Url
from gossamer.web.media import is_bulky_type, parse_content_type
from gossamer.web.rules import limits
from gossamer.web.rules.scope import BULKY
from gossamer.worker.steps.addresses import Addresses
from gossamer.worker.steps.fetch import Fetched, Fetcher, Route
from gossamer.worker.steps.follow import follow_findings, follow_redirect
from gossamer.worker.steps.parse import ParseResult
from gossamer.worker.steps.record import Recorder

_WORTH_A_RETRY = frozenset((408, 425, 429, 500, 502, 503, 504, *range(520, 525)))
_ASKS_US_TO_SLOW_DOWN = (429, 503)
_OF_THE_HOST = (Reason.CONNECTION, Reason.TIMEOUT, Reason.TLS, Reason.PROXY)


def _refuse_bulky(head: Head) -> None:
    mime, _ = parse_content_type(head.first("content-type"))
    if head.status < 300 and is_bulky_type(mime):
        raise FetchError(*BULKY)


class Visitor:
    def __init__(
        self, router: Router, addresses: Addresses, fetcher: Fetcher, recorder: Recorder
    ) -> None:
        self._router, self._frontier = router, router.frontier
        self._logs = log.is_json()
        self._addresses, self._fetcher, self._recorder = addresses, fetcher, recorder

    async def visit(self, host: Host, url: Url) -> None:
        frontier, site = self._frontier, host.site
        has_ticket = frontier.needs_ticket(url)
        route = Route(site.jar, host.address, host.pace, host.gates)
        takes_all = frontier.settings.media or url.kind == Kind.SITEMAP or url.flags & Flag.SEED
        try:
            fetched = await self._fetcher.fetch(
                url.url,
                route,
                versions.validators(url.version),
                None if takes_all else _refuse_bulky,
            )
            response = fetched.response
            host.pace.rest(time.monotonic(), response.duration)
            host.unreachable.clear()
            cut = response.truncation
            if cut and cut.cut == TruncationKind.DISCONNECT and url.attempts < limits.RETRIES:
                raise FetchError(Reason.TRUNCATED, cut.detail, retry=True)
            digested = await self._recorder.digest(site, url, fetched, url.version)
            capture = self._recorder.record(site, url, fetched, digested)
            self._answered(host, url, fetched, capture, digested.findings)
            site.note_answer(response.duration, response.connect)
            if self._logs:
                log.say(
                    "",
                    "fetch",
                    url=url.url,
                    status=capture.status,
                    bytes=capture.size,
                    seconds=round(response.duration, 4),
                )
        except FetchError as error:
            if self._logs:
                log.say(error.verdict.detail, "fetch", url=url.url, reason=error.verdict.reason)
            self._unanswered(host, url, error, route.address)
        finally:
            if has_ticket:
                frontier.hand_in_ticket(site, used=bool(url.flags & Flag.COUNTED))
            frontier.scheduler.finish(host.pace, time.monotonic())

    def _answered(
        self, host: Host, url: Url, fetched: Fetched, capture: Capture, found: ParseResult
    ) -> None:
        frontier, response = self._frontier, fetched.response
        url.status = status = capture.status
        before, is_good = url.version, status < 300 or capture.original
        url.version = versions.next_version(
            before, capture, response.head, found.fingerprint, fetched.asked
        )
        if capture.kind == Kind.PAGE and (change := versions.change_between(before, url.version)):
            frontier.journal.changes.append(
                Change(capture.site, url.key, url.url, change, capture.time)
            )
        verdict = None if is_good else Verdict(Reason.HTTP, f"HTTP {status}")
        if verdict and (wait := response.head.retry_after(response.time)):
            retries.hold(frontier, host, wait, verdict)
        elif verdict and status in _ASKS_US_TO_SLOW_DOWN:
            retries.count_failure(frontier, host, url, verdict)
        if status not in _ASKS_US_TO_SLOW_DOWN:
            host.failing.clear()
        if capture.location:
            frontier.settle(host.site, url, State.FETCHED)
            follow_redirect(self._router, host, url, capture.location)
        elif verdict:
            if status in REDIRECT_STATUSES:
                verdict = verdict._replace(detail=f"HTTP {status} with no http(s) URL to go to")
            retries.retry_or_fail(frontier, host, url, verdict, status in _WORTH_A_RETRY)
        else:
            if found.sitemap:
                url.kind = Kind.SITEMAP
            elif url.kind == Kind.PAGE:
                url.flags |= Flag.COUNTED
            cut = response.truncation
            if found.flaw and found.flaw.reason == Reason.HOOK:
                # So that its next visit brings a body for the mended hook, and not a revisit.
                url.version = replace(url.version, digest=b"", etag="", last_modified="")
            if flaw := Verdict(Reason.TRUNCATED, cut.detail) if cut else found.flaw:
                retries.retry_or_fail(frontier, host, url, flaw, retry=False)
            else:
                frontier.settle(host.site, url, State.FETCHED)
            follow_findings(self._router, host, url, found, again=bool(before and before.stored_at))

    def _unanswered(self, host: Host, url: Url, error: FetchError, address: str) -> None:
        frontier, verdict = self._frontier, error.verdict
        if verdict.reason == Reason.MEDIA:
            frontier.settle(host.site, url, State.REFUSED, verdict)
        elif isinstance(error, Unreachable) and self._addresses.try_next(host, address):
            frontier.enqueue(host, url)
        else:
            if verdict.reason in _OF_THE_HOST:
                retries.count_failure(frontier, host, url, verdict)
            retries.retry_or_fail(frontier, host, url, verdict, error.retry)
