"""Which sites a worker takes on, and which it lets go."""

from collections.abc import Mapping

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.site import Site
from gossamer.table.polling import News

_LINGER_SECONDS = 5.0  # an idle site often gets new links soon
_SITES_PER_CONNECTION = 4  # a polite site is resting for most of the time
_CLAIMED_AT_ONCE = 500


def most_sites(frontier: Frontier) -> int:
    return _SITES_PER_CONNECTION * frontier.settings.connections


def to_claim(frontier: Frontier, lease: int, busy: Mapping[int, int], free: int) -> int:
    """Negative if this worker has more than its share while another has room."""
    own = busy.get(lease, 0)
    share = -(-(sum(busy.values()) + free) // max(len(busy), 1))
    if free:
        return max(0, min(share - own, most_sites(frontier) - own, _CLAIMED_AT_ONCE))
    return min(0, share - own) if own > 1.2 * share else 0


def shed(frontier: Frontier, number: int) -> None:
    staying = [site for site in frontier.sites.values() if not site.leaving]
    number -= len(frontier.sites) - len(staying)
    busy = sorted(filter(frontier.is_busy, staying), key=lambda site: -site.stored.waiting)
    for site in busy[1::2][: max(number, 0)]:
        site.leaving = True


def is_done_with(site: Site, now: float) -> bool:
    is_idle = site.idle_since is not None and now - site.idle_since > _LINGER_SECONDS
    return (site.leaving or is_idle) and not site.in_flight


def learn(frontier: Frontier, news: News) -> None:
    if frontier.settings.scope == "web" and frontier.level != news.level:
        frontier.level = news.level
        for site in frontier.sites.values():
            frontier.wake_site(site)
    for name in news.noticed.keys() & frontier.sites.keys():
        site, terms = frontier.sites[name], news.noticed[name]
        # A site's pace and budget are fixed as it is taken on, so it is taken on afresh.
        site.leaving |= (terms.control, terms.hold) != (site.terms.control, site.terms.hold)
        site.terms, site.has_mail = terms, True
        frontier.wake_site(site)
