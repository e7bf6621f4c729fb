"""What follows a failure: the URL waits for a retry, and a failing host is paused or parked."""

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.politeness.limiters import backoff
from gossamer.frontier.queues.host import Host
from gossamer.model.reasons import FetchError, Verdict
from gossamer.model.urls import Flag, State, Url
from gossamer.units import format_duration
from gossamer.web.rules import limits


def retry_or_fail(frontier: Frontier, host: Host, url: Url, verdict: Verdict, retry: bool) -> None:
    url.attempts += 1
    if not retry or url.attempts > limits.RETRIES:
        frontier.set_state(host.site, url, State.FAILED, verdict)
        url.flags |= Flag.TRANSIENT * retry
        return
    wait = backoff(url.attempts)
    frontier.set_state(host.site, url, State.WAITING, verdict)
    url.due = frontier.wall_clock() + wait
    frontier.enqueue_later(host, url, wait)


def pause_host(frontier: Frontier, host: Host, wait: float, verdict: Verdict) -> None:
    """Sends the host nothing for a while. The pause is stored, so a next owner keeps to it too."""
    frontier.update_host(host, host.state._replace(not_before=frontier.wall_clock() + wait))
    frontier.journal.is_urgent = True
    if wait > limits.LONGEST_WAIT:
        asked = f"{verdict.detail}, asking us to wait {format_duration(wait)}"
        for same_name in host.site.hosts:
            if same_name.limiter is host.limiter:
                park(frontier, same_name, verdict._replace(detail=asked))
    host.limiter.pause(frontier.clock() + wait)


def count_host_failure(frontier: Frontier, host: Host, url: Url, verdict: Verdict) -> None:
    """Backs off after a failure that says more about the host than about the URL."""
    host.failing.add(url.key)
    if len(host.failing) >= limits.FAILURES_IN_A_ROW:
        detail = f"{len(host.failing)} URLs in a row failed: {verdict.detail}"
        park(frontier, host, verdict._replace(detail=detail))
    pause_host(frontier, host, backoff(len(host.failing)), verdict)


def count_preparation_failure(frontier: Frontier, host: Host, error: FetchError) -> None:
    """Backs off, or parks the host, after its DNS look-up or its robots.txt failed."""
    host.failed_preparations += 1
    if host.state.parked:
        return
    if error.retry and host.failed_preparations <= limits.RETRIES:
        pause_host(frontier, host, backoff(host.failed_preparations), error.verdict)
    else:
        park(frontier, host, error.verdict)


def park(frontier: Frontier, host: Host, verdict: Verdict) -> None:
    """Gives the host up for this run. Its URLs stay waiting, but the crawl can end without them."""
    frontier.update_host(host, host.state._replace(parked=verdict))
