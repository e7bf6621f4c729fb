"""Step 6: set a URL's state from its response or its error, and back off from a failing host."""

from msgspec.structs import replace

from gossamer import log
from gossamer.fetch.head import REDIRECT_STATUSES
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.politeness import retries
from gossamer.frontier.queues.host import Host
from gossamer.frontier.recrawl import versions
from gossamer.model.captures import Capture, Change
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.model.urls import Flag, Kind, State, Url
from gossamer.worker.steps.addresses import Addresses
from gossamer.worker.steps.parse import Parsed

_RETRIED_STATUSES = frozenset((408, 425, 429, 500, 502, 503, 504, *range(520, 525)))
_OVERLOAD_STATUSES = (429, 503)
_HOST_FAILURES = (Reason.CONNECTION, Reason.TIMEOUT, Reason.TLS, Reason.PROXY)


class Results:
    """Decides whether a URL is now fetched, failed, refused or waiting for a retry."""

    def __init__(self, frontier: Frontier, addresses: Addresses) -> None:
        self._frontier, self._addresses = frontier, addresses
        self._logs_fetches = log.is_json()

    def handle_response(self, host: Host, url: Url, parsed: Parsed, capture: Capture) -> None:
        frontier, response = self._frontier, parsed.fetched.response
        url.status = status = capture.status
        self._update_version(url, parsed, capture)
        error = None if capture.is_success else Verdict(Reason.HTTP, f"HTTP {status}")
        if error and (wait := response.head.retry_after(response.time)):
            retries.pause_host(frontier, host, wait, error)
        elif error and status in _OVERLOAD_STATUSES:
            retries.count_host_failure(frontier, host, url, error)
        if status not in _OVERLOAD_STATUSES:
            host.failing.clear()
        if capture.location:
            frontier.set_state(host.site, url, State.FETCHED)
        elif error:
            if status in REDIRECT_STATUSES:
                error = error._replace(detail=f"HTTP {status} with no http(s) URL to go to")
            retries.retry_or_fail(frontier, host, url, error, status in _RETRIED_STATUSES)
        else:
            self._handle_success(host, url, parsed)
        if self._logs_fetches:
            seconds = round(response.duration, 4)
            log.say("", "fetch", url=url.url, status=status, bytes=capture.size, seconds=seconds)

    def handle_error(self, host: Host, url: Url, error: FetchError) -> None:
        frontier, verdict = self._frontier, error.verdict
        if self._logs_fetches:
            log.say(verdict.detail, "fetch", url=url.url, reason=verdict.reason)
        if verdict.reason == Reason.MEDIA:
            frontier.set_state(host.site, url, State.REFUSED, verdict)
        elif self._addresses.try_next(host, error):
            frontier.enqueue(host, url)
        else:
            if verdict.reason in _HOST_FAILURES:
                retries.count_host_failure(frontier, host, url, verdict)
            retries.retry_or_fail(frontier, host, url, verdict, error.retry)

    def _update_version(self, url: Url, parsed: Parsed, capture: Capture) -> None:
        before, fetched = url.version, parsed.fetched
        url.version = versions.next_version(
            before, capture, fetched.response.head, parsed.found.fingerprint, fetched.request_hash
        )
        if capture.kind == Kind.PAGE and (change := versions.change_between(before, url.version)):
            self._frontier.journal.add_change(
                Change(
                    site=capture.site, key=url.key, url=url.url, change=change, time=capture.time
                )
            )

    def _handle_success(self, host: Host, url: Url, parsed: Parsed) -> None:
        found, cut = parsed.found, parsed.fetched.response.truncation
        if found.sitemap:
            url.kind = Kind.SITEMAP
        elif url.kind == Kind.PAGE:
            url.flags |= Flag.COUNTED
        if found.problem and found.problem.reason == Reason.HOOK and url.version:
            # Without validators, the next fetch brings a whole body for the corrected hook.
            url.version = replace(url.version, digest=b"", etag="", last_modified="")
        if problem := Verdict(Reason.TRUNCATED, cut.detail) if cut else found.problem:
            retries.retry_or_fail(self._frontier, host, url, problem, retry=False)
        else:
            self._frontier.set_state(host.site, url, State.FETCHED)
