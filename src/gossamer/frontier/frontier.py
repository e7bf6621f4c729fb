"""The only door to the frontier. It names the part that does each job."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from gossamer.frontier import batches, commands, supply
from gossamer.frontier.dispatch import Dispatcher
from gossamer.frontier.links.follow import LinkFollower
from gossamer.frontier.links.follow_sitemaps import follow_robots_sitemaps
from gossamer.frontier.links.held_links import HoldingRouter
from gossamer.frontier.links.page_links import PageLinks
from gossamer.frontier.links.redirects import CookiesFor
from gossamer.frontier.links.router import Router
from gossamer.frontier.politeness.waits import waiting_for
from gossamer.frontier.site import Host, Site
from gossamer.frontier.state import FrontierState
from gossamer.frontier.stored import StoredSite
from gossamer.model.messages import Message, Notice
from gossamer.model.run_state import RunState
from gossamer.model.sites import SitePolicy
from gossamer.model.urls import Link
from gossamer.settings import Settings
from gossamer.web.urls.sites import Sites

Part = TypeVar("Part")
Reply = TypeVar("Reply", covariant=True)
Args = ParamSpec("Args")


class Result(Protocol[Reply]):
    """How some work on a host ended: a class of `results` or of `politeness.host_results`."""

    def apply(self, frontier: FrontierState, host: Host) -> Reply: ...


class Frontier:
    """Takes in links and results, hands out URLs, and gives its changes to each checkpoint.

    `clock` is monotonic, and `wall_clock` gives the times that are stored. `run` numbers this run.
    Most operations are the parts' own bound methods, so the door costs a link no further call.
    """

    def __init__(
        self,
        settings: Settings,
        run_state: RunState,
        sites: Sites,
        cookies_for: CookiesFor,
        *,
        clock: Callable[[], float],
        wall_clock: Callable[[], float],
        run: int = 1,
        has_accept_hook: bool = False,
        has_score_hook: bool = False,
    ) -> None:
        state = FrontierState(settings, run_state, clock, wall_clock, run, has_accept_hook)
        has_hooks = has_accept_hook or has_score_hook
        held = HoldingRouter(state, sites, cookies_for) if has_hooks else None
        router = held or Router(state, sites, cookies_for)
        self._page_links = PageLinks(
            router, held.mark_for_scoring if held and has_score_hook else None
        )
        dispatcher, follower = Dispatcher(state), LinkFollower(router, self._page_links)
        self._state, self._router, self._dispatcher = state, router, dispatcher

        # What stays the same for the whole run.
        self.settings, self.run_state, self.run = settings, run_state, run
        self.clock, self.wall_clock = clock, wall_clock
        self.memory, self.robots_token = state.memory, state.robots_token
        self.site_of_url, self.url_filter = sites.site_of_url, state.url_filter

        # Take the next URL.
        self.next_due_host = dispatcher.next_due_host
        self.start_next_url = dispatcher.start_next_url
        self.start_request = state.scheduler.start  # for robots.txt or tdmrep.json
        self.drop_refused = dispatcher.drop_refused

        # Report a result.
        self.finish_url = dispatcher.finish_url
        self.finish_request = state.scheduler.finish
        self.schedule = state.schedule

        # Add links.
        self.add_link = router.route
        self.follow_links, self.follow_stored_links = follower.follow, follower.follow_stored
        self.follow_robots_sitemaps = _bind(follow_robots_sitemaps, router)
        self.held_links = held  # None unless a hook must see links before they are added

        # Take the batch for a checkpoint. The journal also collects the steps' rows for it.
        self.journal = state.journal
        self.has_changes = _bind(batches.has_changes, state)
        self.take_batch = _bind(batches.take_batch, router)
        self.free_committed = _bind(batches.free_committed, router)

        # Say what is needed from the table, and take it in.
        self.needs = state.needs
        self.revisits_needed = _bind(supply.revisits_needed, state)
        self.supply = _bind(supply.supply, router)

        # The leased sites, and what a poll changes for them.
        self.sites: Mapping[str, Site] = state.sites  # by `lease_name`
        self.site_named = state.site_named
        self.is_busy = state.is_busy
        self.waiting_for = _bind(waiting_for, state)
        self.budget, self.move_pauses_back = state.budget, state.move_pauses_back
        self.release_limiter = state.scheduler.release

    def report(self, host: Host, result: Result[Reply]) -> Reply:
        return result.apply(self._state, host)

    def apply_poll(
        self, changed: Mapping[str, SitePolicy], lease: int, permits: int, multiplier: float | None
    ) -> None:
        """Takes in the sites' changed rows, new page permits, and the multiplier of their budgets."""
        if permits > 0:
            self._dispatcher.add_permits(permits)
        if self.settings.scope == "web" and self.budget.multiplier != multiplier:
            self.budget.multiplier = multiplier
            for site in self.sites.values():
                self._state.schedule_site(site)
        commands.apply_policies(self._state, changed, lease)

    def add_site(self, stored: StoredSite) -> Site:
        site = self._state.add_site(stored)
        self._router.seen.count_cached_keys(len(stored.keys or ()))
        return site

    def receive(self, site: Site, messages: Iterable[Message | commands.Command]) -> None:
        """Takes in what is addressed to a leased site, as from its inbox."""
        seen = self._router.seen
        for message in messages:
            if isinstance(message, Link):
                seen.accept(site, message)
            elif isinstance(message, Notice):
                seen.accept_notice(site, message)
            else:
                message.apply(self._state, site)

    @property
    def next_at(self) -> float | None:
        return self._dispatcher.next_at

    @property
    def head_length(self) -> int:
        return self._state.head_length

    @property
    def has_room_for_hosts(self) -> bool:
        return self._state.has_room_for_hosts

    def count_links(self) -> tuple[int, int]:
        """How many were found, and how many were sent to other sites and partitions."""
        router = self._router
        return self._page_links.links_found, router.links_sent + router.seen.links_forwarded


def _bind(function: Callable[Concatenate[Part, Args], Reply], part: Part) -> Callable[Args, Reply]:
    """Unlike `partial` alone, it lets mypy check the calls."""
    return partial(function, part)
