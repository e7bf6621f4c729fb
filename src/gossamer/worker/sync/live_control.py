"""Applies what has changed for a worker's sites from outside: the user's commands, ranks, moves."""

from gossamer.frontier.frontier import Frontier
from gossamer.table.cluster.polling import PollResult


def apply_site_changes(frontier: Frontier, poll: PollResult) -> None:
    if frontier.settings.scope == "web" and frontier.budget.multiplier != poll.budget_multiplier:
        frontier.budget.multiplier = poll.budget_multiplier
        for site in frontier.sites.values():
            frontier.schedule_site(site)
    for name in poll.changed_sites.keys() & frontier.sites.keys():
        site, new = frontier.sites[name], poll.changed_sites[name]
        # A site's limits are fixed when it is leased, so it is released and then leased again.
        is_steered = (new.overrides, new.hold) != (site.policy.overrides, site.policy.hold)
        site.activity.leaving |= is_steered or new.next_owner not in (None, poll.lease)
        if new != site.policy:
            frontier.schedule_site(site)
        site.policy, site.inbox.has_unread = new, True
