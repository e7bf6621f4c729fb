"""What a failure costs: the URL waits for a retry, and a host in trouble is left alone."""

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.politeness.limiters import backoff
from gossamer.frontier.queues.host import Host
from gossamer.model.reasons import Verdict
from gossamer.model.urls import State, Url
from gossamer.units import format_duration
from gossamer.web.rules import limits


def retry_or_fail(frontier: Frontier, host: Host, url: Url, verdict: Verdict, retry: bool) -> None:
    url.attempts += 1
    if not retry or url.attempts > limits.RETRIES:
        frontier.settle(host.site, url, State.FAILED, verdict)
        return
    wait = backoff(url.attempts)
    frontier.settle(host.site, url, State.WAITING, verdict)
    url.due = frontier.wall_clock() + wait
    frontier.retry(host, url, wait)


def hold(frontier: Frontier, host: Host, wait: float, verdict: Verdict) -> None:
    """Sends a host nothing for a while. Whoever has the site next keeps to it too."""
    frontier.update_host(host, host.state._replace(not_before=frontier.wall_clock() + wait))
    frontier.journal.urgent = True
    if wait > limits.LONGEST_WAIT:
        asked = f"{verdict.detail}, asking us to wait {format_duration(wait)}"
        for same_name in host.site.hosts.values():
            if same_name.pace is host.pace:
                park(frontier, same_name, verdict._replace(detail=asked))
    host.pace.pause(frontier.clock() + wait)


def count_failure(frontier: Frontier, host: Host, url: Url, verdict: Verdict) -> None:
    """For a failure that says more of the host than of the URL."""
    host.failing.add(url.key)
    if len(host.failing) >= limits.FAILURES_IN_A_ROW:
        detail = f"{len(host.failing)} URLs in a row failed: {verdict.detail}"
        park(frontier, host, verdict._replace(detail=detail))
    hold(frontier, host, backoff(len(host.failing)), verdict)


def park(frontier: Frontier, host: Host, verdict: Verdict) -> None:
    """Its URLs stay waiting, but no longer keep the crawl from ending."""
    frontier.update_host(host, host.state._replace(parked=verdict))
