"""Tells a site's learner what a fetch gave, and requeues the URLs of a rule that this has undone."""

from gossamer.frontier.needs import SkippedUrls
from gossamer.frontier.patterns.learner import Observation
from gossamer.frontier.patterns.measurement import Fetch
from gossamer.frontier.site import Site
from gossamer.frontier.state import FrontierState
from gossamer.model.captures import Capture
from gossamer.model.urls import Flag, Url
from gossamer.page.parse_result import ParseResult
from gossamer.web.rules.signals import Signal

_NOINDEX, _NOFOLLOW = int(Signal.NOINDEX), int(Signal.NOFOLLOW)


def learn(
    frontier: FrontierState, site: Site, url: Url, found: ParseResult, capture: Capture
) -> Observation:
    learner, signals = site.learner, found.signals
    if signals & _NOFOLLOW and frontier.url_filter.ignores("nofollow", site, url.url):
        signals &= ~_NOFOLLOW
    fetch = Fetch(
        url=url,
        capture=capture,
        html=found.page,
        fingerprint=found.fingerprint,
        redirect=capture.location or found.redirect_target(url.url),
        is_feed=found.listing is not None,
        is_noindex=signals & _NOINDEX != 0,
        is_nofollow=signals & _NOFOLLOW != 0,
    )
    observation = learner.observe(fetch, site.counters.known)
    if learner.rules.has_undone:
        learner.rules.has_undone = False
        _promote(frontier, site)
    if learner.table.to_requeue:
        frontier.needs.add(SkippedUrls(site))
    return observation


def _promote(frontier: FrontierState, site: Site) -> None:
    """Those that wait in the table stay last, but are fetched."""
    for url in list(site.urls.loaded.values()):
        if (
            url.flags & Flag.DEMOTED
            and url.queued is not None
            and not site.learner.rules.puts_last(url)
        ):
            url.flags &= ~Flag.DEMOTED
            frontier.journal.save_url(site, url)
            frontier.enqueue(site.hosts.of(url), url)
