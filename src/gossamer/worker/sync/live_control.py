"""Applies what has changed for a worker's sites from outside: the user's commands, ranks, moves."""

from gossamer.frontier.commands import apply_policy
from gossamer.frontier.frontier import Frontier
from gossamer.table.cluster.polling import PollResult


def apply_site_changes(frontier: Frontier, poll: PollResult) -> None:
    if frontier.settings.scope == "web" and frontier.budget.multiplier != poll.budget_multiplier:
        frontier.budget.multiplier = poll.budget_multiplier
        for site in frontier.sites.values():
            frontier.schedule_site(site)
    for name in poll.changed_sites.keys() & frontier.sites.keys():
        apply_policy(frontier, frontier.sites[name], poll.changed_sites[name], poll.lease)
