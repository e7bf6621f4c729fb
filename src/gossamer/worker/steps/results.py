"""Step 6: set a URL's state from its response or its error, and back off from a failing host."""

from msgspec.structs import replace

from gossamer import log
from gossamer.fetch.connectivity import Connectivity
from gossamer.fetch.failures import (
    HOST_FAILURES,
    UNAVAILABLE_STATUSES,
    HostUnavailable,
    is_rate_limit,
)
from gossamer.fetch.head import REDIRECT_STATUSES
from gossamer.fetch.response import Fetched, Response
from gossamer.fetch.transport import Unreachable
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.politeness import retries
from gossamer.frontier.recrawl import versions
from gossamer.frontier.site import Host
from gossamer.model.captures import Capture, Change
from gossamer.model.reasons import FetchError, NeedsBrowser, Reason, SessionLost, Verdict
from gossamer.model.urls import Flag, Kind, State, Url
from gossamer.units import format_duration
from gossamer.web.rules import limits
from gossamer.worker.steps.parse import Parsed

_RETRIED_STATUSES = frozenset((408, 425, 500)) | UNAVAILABLE_STATUSES
_PAUSES_BEFORE_WARNING, _MOST_WARNINGS = 4, 5
_BOT_CHECK = Verdict(Reason.HTTP, "a bot check was sent in place of the page")


class Results:
    """Decides whether a URL is now fetched, failed, refused or waiting for a retry."""

    def __init__(self, frontier: Frontier, connectivity: Connectivity) -> None:
        self._frontier, self._connectivity = frontier, connectivity
        self._logs_fetches, self._warnings = log.is_json(), 0

    def handle_response(self, host: Host, url: Url, parsed: Parsed, capture: Capture) -> None:
        frontier, response = self._frontier, parsed.fetched.response
        url.status = status = capture.status
        self._update_version(url, parsed, capture)
        if (
            url.flags & (Flag.REPARSE | Flag.RENDER_SKIPPED) == Flag.REPARSE
            and (capture.location or (capture.is_success and capture.effect))
            and not (capture.original or capture.unrendered)
        ):
            url.flags &= ~Flag.REPARSE  # the new response takes the place of the stored one
        failure = None if capture.is_success else _passing_failure(url, parsed.fetched)
        if failure:
            self._handle_failure(host, url, failure)
        elif capture.is_success and not (capture.effect or capture.truncated):
            frontier.retry_or_fail(host, url, _BOT_CHECK, retry=False, transient=True)
        elif capture.is_success:
            self._handle_success(host, url, parsed)
        else:
            self._handle_final_status(host, url, capture)
        if (host.streak or host.state.answered_in_run != frontier.run) and not failure:
            self._note_answer(host, response)
        if self._logs_fetches:
            seconds = round(response.duration, 4)
            log.say("", "fetch", url=url.url, status=status, bytes=capture.size, seconds=seconds)

    async def handle_error(self, host: Host, url: Url, error: FetchError) -> None:
        frontier, verdict = self._frontier, error.verdict
        if self._logs_fetches and verdict.reason != Reason.ABSENT:
            log.say(verdict.detail, "fetch", url=url.url, reason=verdict.reason)
        if verdict.reason == Reason.MEDIA:
            if not frontier.run_state.checks_links:  # which must ask for every file
                frontier.url_filter.note_media(url.url, is_media=True)
            frontier.set_state(host.site, url, State.REFUSED, verdict)
        elif verdict.reason == Reason.UNSAFE:
            frontier.set_state(host.site, url, State.REFUSED, verdict)
        elif isinstance(error, SessionLost):
            frontier.update_host(host, host.state._replace(parked=verdict))
            frontier.set_state(host.site, url, State.WAITING)
            frontier.enqueue(host, url)
        elif isinstance(error, NeedsBrowser):
            host.site.activity.needs_browser = host.site.activity.leaving = True
            frontier.set_state(host.site, url, State.WAITING, verdict)
        elif verdict.reason == Reason.LOGIN:
            frontier.retry_or_fail(host, url, verdict, retry=False, transient=error.retry)
        elif isinstance(error, HostUnavailable):
            # The pause may be that of the host with the login form, which this one must wait for.
            frontier.pause_host(host, error.seconds, verdict)
            frontier.retry_or_fail(host, url, verdict, retry=True)
        elif verdict.reason in HOST_FAILURES:
            is_bad_guess = bool(url.flags & Flag.GUESSED) and not isinstance(error, Unreachable)
            failure = retries.Failure(
                verdict=verdict,
                retry=error.retry and not (is_bad_guess and verdict.reason == Reason.TIMEOUT),
                is_unavailable=not is_bad_guess,
                concerns_host=isinstance(error, Unreachable),
            )
            if not frontier.has_answered(host):
                outage_limit = await self._connectivity.outage_limit_after(host.origin, error)
                failure = failure._replace(outage_limit=outage_limit)
            self._handle_failure(host, url, failure)
        else:
            frontier.retry_or_fail(host, url, verdict, error.retry)

    def _handle_final_status(self, host: Host, url: Url, capture: Capture) -> None:
        frontier, status = self._frontier, capture.status
        verdict = Verdict(Reason.HTTP, f"HTTP {status}")
        if capture.location and url.hops < limits.REDIRECTS:
            frontier.set_state(host.site, url, State.FETCHED)
            return
        if capture.location:
            verdict = Verdict(
                Reason.REDIRECT, f"it still redirects after {limits.REDIRECTS} redirects in a row"
            )
        elif status in REDIRECT_STATUSES:
            verdict = verdict._replace(detail=f"HTTP {status} with no http(s) URL to go to")
        frontier.retry_or_fail(host, url, verdict, retry=False)

    def _handle_failure(self, host: Host, url: Url, failure: retries.Failure) -> None:
        self._frontier.handle_failure(host, url, failure)
        streak = host.streak
        is_lasting = streak and streak.outage_limit and streak.pauses == _PAUSES_BEFORE_WARNING
        if streak and is_lasting and streak.is_outage and self._warnings < _MOST_WARNINGS:
            self._warnings += 1
            log.warn(
                f"gossamer: {host.origin} keeps failing ({failure.verdict.detail}); waiting for up to"
                f" {format_duration(streak.outage_limit)} (--max-outage)"
            )

    def _note_answer(self, host: Host, response: Response) -> None:
        frontier = self._frontier
        frontier.handle_answer(host, response.time)
        if not frontier.has_answered(host):
            frontier.update_host(host, host.state._replace(answered_in_run=frontier.run))
            self._connectivity.note_server(host.origin, host.address.current)

    def _update_version(self, url: Url, parsed: Parsed, capture: Capture) -> None:
        before, fetched = url.version, parsed.fetched
        found = parsed.found
        version = versions.next_version(
            before,
            capture,
            fetched.response.head,
            found.fingerprint,
            parsed.rendered,
            parsed.is_changed,
        )
        url.version = version
        if capture.location or found.refresh or version.location:
            versions.note_redirect(
                version, capture, found.redirect_target(url.url), fetched.cookies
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
            url.kind, url.flags = Kind.SITEMAP, url.flags & ~Flag.GUESSED
        elif url.kind == Kind.PAGE:
            url.flags |= Flag.COUNTED
            if self._frontier.url_filter.has_met_media:
                self._frontier.url_filter.note_media(url.url, is_media=False)
        if found.problem and found.problem.reason == Reason.HOOK and url.version:
            # Without validators, the next fetch brings a whole body for the corrected hook.
            url.version = replace(url.version, digest=b"", etag="", last_modified="")
        if problem := Verdict(Reason.TRUNCATED, cut.detail) if cut else found.problem:
            may_pass = bool(cut and cut.may_pass)
            self._frontier.retry_or_fail(host, url, problem, retry=False, transient=may_pass)
        else:
            self._frontier.set_state(host.site, url, State.FETCHED)


def _passing_failure(url: Url, fetched: Fetched) -> retries.Failure | None:
    status, is_limited = fetched.response.head.status, is_rate_limit(fetched.response)
    if not (is_limited or status in _RETRIED_STATUSES):
        return None
    is_guess = url.flags & Flag.GUESSED  # some sites give an error for any path that they lack
    return retries.Failure(
        verdict=Verdict(Reason.HTTP, f"HTTP {status}"),
        is_unavailable=(is_limited or status in UNAVAILABLE_STATUSES) and not is_guess,
        concerns_host=is_limited,
        retry_after=fetched.retry_after,
    )
