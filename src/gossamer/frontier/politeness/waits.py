"""What a site with work left is waiting for, in words."""

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.site import Site
from gossamer.units import format_duration


def waiting_for(frontier: Frontier, site: Site) -> str:
    now = frontier.clock()
    if site.policy.hold:
        return "`gossamer site resume`"
    host = max(site.hosts.values(), key=lambda host: host.queued, default=None)
    if host is None or not (host.queued or host.rechecks):
        return "a retry" if site.retrying and not site.in_flight else "the server's answer"
    pace = host.pace
    if host.state.parked:
        return f"the next run: {host.state.parked.detail}"
    if pace.paused_until > now:
        return f"a pause after an error or Retry-After, {format_duration(pace.paused_until - now)} more"
    if host.preparing or host.robots is None:
        return "its address and robots.txt"
    if host in frontier.starved:
        return "the page limit"
    if pace.last_duration > max(pace.gap / 2, 0.2):
        return f"a slow server, {format_duration(pace.last_duration)} an answer"
    for gate in host.gates[1:]:
        if not gate.ours or gate.booked > now + pace.gap:
            limit = "--domain-delay" if gate is site.gate else f"--ip-delay at {host.address}"
            return f"{limit}, {format_duration(gate.gap)} a request"
    if pace.gap:
        limit = "Crawl-delay in robots.txt" if pace.gap > site.delay else "--delay"
        return f"{limit}, {format_duration(pace.gap)} a request"
    return "the server's answer" if site.in_flight else "a free connection"
