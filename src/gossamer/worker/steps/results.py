"""Step 6: report a response or an error to the frontier, and log it."""

from gossamer import log
from gossamer.fetch.connectivity import Connectivity
from gossamer.fetch.failures import HOST_FAILURES, HostUnavailable
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.recrawl import versions
from gossamer.frontier.results import Answered, FetchFailed
from gossamer.frontier.site import Host
from gossamer.model.captures import Capture
from gossamer.model.reasons import FetchError, NeedsBrowser, Reason, SessionLost, Verdict
from gossamer.model.urls import Url
from gossamer.units import format_duration
from gossamer.worker.steps.parse import Parsed

_PAUSES_BEFORE_WARNING, _MOST_WARNINGS = 4, 5
_NOT_THE_HOSTS_FAULT = (SessionLost, NeedsBrowser, HostUnavailable)


class Results:
    """Tells the frontier how a fetch ended, and whether our own network may be at fault."""

    def __init__(self, frontier: Frontier, connectivity: Connectivity) -> None:
        self._frontier, self._connectivity = frontier, connectivity
        self._logs_fetches, self._warnings = log.is_json(), 0

    def handle_response(self, host: Host, url: Url, parsed: Parsed, capture: Capture) -> None:
        frontier, fetched, found = self._frontier, parsed.fetched, parsed.found
        head, is_first = fetched.response.head, host.state.answered_in_run != frontier.run
        version = versions.next_version(
            url.version, capture, head, found.fingerprint, parsed.rendered, parsed.is_changed
        )
        if capture.location or found.refresh or version.location:
            target = found.redirect_target(url.url)
            versions.note_redirect(version, capture, target, fetched.cookies)
        answer = Answered(url, fetched, capture, version, found.sitemap is not None, found.problem)
        if failure := frontier.report(host, answer):
            self._warn_of_outage(host, failure)
        elif is_first:
            self._connectivity.note_server(host.origin, host.address.current)
        if self._logs_fetches:
            status, seconds = capture.status, round(fetched.response.duration, 4)
            log.say("", "fetch", url=url.url, status=status, bytes=capture.size, seconds=seconds)

    async def handle_error(self, host: Host, url: Url, error: FetchError) -> None:
        verdict, outage_limit = error.verdict, 0.0
        if self._logs_fetches and verdict.reason != Reason.ABSENT:
            log.say(verdict.detail, "fetch", url=url.url, reason=verdict.reason)
        has_failed = verdict.reason in HOST_FAILURES and not isinstance(error, _NOT_THE_HOSTS_FAULT)
        if has_failed and host.state.answered_in_run != self._frontier.run:
            outage_limit = await self._connectivity.outage_limit_after(host.origin, error)
        self._frontier.report(host, FetchFailed(url, error, outage_limit))
        if has_failed:
            self._warn_of_outage(host, verdict)

    def _warn_of_outage(self, host: Host, verdict: Verdict) -> None:
        streak = host.streak
        is_lasting = streak and streak.outage_limit and streak.pauses == _PAUSES_BEFORE_WARNING
        if streak and is_lasting and streak.is_outage and self._warnings < _MOST_WARNINGS:
            self._warnings += 1
            log.warn(
                f"gossamer: {host.origin} keeps failing ({verdict.detail}); waiting for up to"
                f" {format_duration(streak.outage_limit)} (--max-outage)"
            )
