"""The user's commands for a site, and what a running worker does about each.

A command that lasts, such as a pause, is a field of the site's policy. One that acts once is a
class here, which `table.crawl.control` puts in the site's inbox.
"""

from collections.abc import Mapping
from typing import TypeAlias

import msgspec

from gossamer.frontier.politeness.resuming import unpark
from gossamer.frontier.site import Site
from gossamer.frontier.state import FrontierState
from gossamer.model.sites import SitePolicy
from gossamer.web.rules import limits


class Resume(msgspec.Struct, tag="resume"):
    """Ends the long pauses of a site's hosts, and tries the parked ones again."""

    def apply(self, frontier: FrontierState, site: Site) -> None:
        for host in site.hosts:
            if host.state.not_before > frontier.wall_clock() + limits.PAUSE_KEPT_ON_RESUME:
                frontier.update_host(host, host.state._replace(not_before=0.0))
                host.limiter.end_pause()
                frontier.scheduler.reschedule(host, frontier.clock())
        for host in site.hosts:
            unpark(frontier, host)


Command: TypeAlias = Resume  # a new command joins this union; its tag is stored


def apply_policies(frontier: FrontierState, changed: Mapping[str, SitePolicy], lease: int) -> None:
    """Takes in changes to the sites' rows: the user's settings and holds, standings, and moves."""
    for name in changed.keys() & frontier.sites.keys():
        site, new = frontier.sites[name], changed[name]
        # A site's limits are fixed when it is leased, so it is released and then leased again.
        has_new_limits = (new.overrides, new.hold) != (site.policy.overrides, site.policy.hold)
        site.activity.leaving |= has_new_limits or new.next_owner not in (None, lease)
        if new != site.policy:
            frontier.schedule_site(site)
        site.policy, site.inbox.has_unread = new, True
