"""Takes a host back into the run after it was parked or given a long pause."""

from gossamer.frontier.site import Host
from gossamer.frontier.state import FrontierState
from gossamer.web.rules import limits


def unpark(frontier: FrontierState, host: Host) -> None:
    """Does nothing for a host that has asked us to stay away for long."""
    if host.state.parked and host.limiter.paused_until - frontier.clock() <= limits.LONGEST_WAIT:
        frontier.update_host(host, host.state._replace(parked=None))
        host.robots = host.streak = None
        frontier.request_refill(host)
        frontier.schedule(host)
