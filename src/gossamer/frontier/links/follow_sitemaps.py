"""Routes what sitemaps and feeds list, and finds the sitemaps that no page links to."""

from collections.abc import Collection

from gossamer.frontier.links.page_links import PageLinks
from gossamer.frontier.links.router import Router
from gossamer.frontier.patterns.shapes import template_of
from gossamer.frontier.queues.scores import path_weight
from gossamer.frontier.site import Host, Site
from gossamer.model.reasons import Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link, Url
from gossamer.web.rules import limits
from gossamer.web.sitemaps import Sitemap
from gossamer.web.urls.dropped_params import without_params
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.resolve import resolve
from gossamer.web.urls.session_ids import session_ids, suspects_in, without

_SITEMAPS_IN_ROBOTS = 5000
_REMEMBERED_ENTRIES = 100_000
_TOO_NESTED = Verdict(Reason.LIMIT, f"in sitemaps nested over {limits.SITEMAP_NESTING} deep")


class SitemapFollower:
    """Makes a Link of each entry of a sitemap or feed, and routes it."""

    def __init__(self, router: Router, page_links: PageLinks) -> None:
        self._router, self._frontier, self._page_links = router, router.frontier, page_links
        self._feed_entries: set[int] = set()

    def has_new_entries(self, url: str, feed: Sitemap) -> bool:
        """Whether a page of a feed lists more than its other pages. Some offer a next one for ever."""
        if len(self._feed_entries) > _REMEMBERED_ENTRIES:
            self._feed_entries.clear()
        before, pattern = len(self._feed_entries), template_of(url)
        self._feed_entries.update(hash((pattern, entry.url)) for entry in feed.entries)
        return len(self._feed_entries) > before

    def guess(self, host: Host) -> None:
        """Tries the usual place on a seed's host, if robots.txt names no sitemap."""
        frontier, target = self._frontier, f"{host.origin}/sitemap.xml"
        settings, link = frontier.settings, Link(target, key_of(target), Kind.SITEMAP, Flag.GUESSED)
        wants_all = settings.scope not in ("page", "web") and settings.reads_sitemaps
        may_guess = wants_all and host.robots and not host.robots.sitemaps
        if may_guess and not frontier.url_filter.check_rules(host.site, link):
            self._router.route(host.site, link)

    def follow(self, site: Site, url: Url, sitemap: Sitemap, link_flags: int) -> None:
        """`link_flags` are those that any link of this response gets."""
        frontier, is_index = self._frontier, sitemap.kind == "index"
        score_hook, focus = self._page_links.score_hook, self._page_links.focus
        flags = 0 if is_index else Flag.IN_SITEMAP
        if frontier.settings.scope == "page":
            flags |= Flag.ANY_SCOPE
        # A sitemap's depth counts the indexes above it.
        kind, depth = (Kind.SITEMAP, url.depth + 1) if is_index else (Kind.PAGE, 1)
        nesting, hops = depth if is_index else 0, 0
        if url.kind == Kind.PAGE:
            # It was linked as a page, and so are its entries. They may be further sitemaps.
            kind, depth = Kind.PAGE, url.depth + (not url.flags & Flag.IN_SITEMAP)
            link_flags = self._router.flags_for_links(site, url.url, link_flags)
            flags = (
                Flag.IN_SITEMAP | link_flags | url.flags & (Flag.FROM_DUPLICATE | Flag.ANY_SCOPE)
            )
            nesting = hops = url.hops + 1
        share = url.link_score / (len(sitemap.entries) or 1)
        dropped_params = frontier.settings.drop_param if kind == Kind.PAGE else ()
        for target, modified in sitemap.entries:
            if dropped_params:
                target = without_params(target, dropped_params)
            link = link_from(site, url, target, kind, depth)
            link.flags = flags | Flag.FOCUSED if focus and focus.matches(target, b"") else flags
            link.link_score, link.modified, link.weight = share, modified, path_weight(target)
            link.hops = hops
            if score_hook and not is_index:
                score_hook(link, b"")
            if nesting > limits.SITEMAP_NESTING:
                self._router.refuse(site, link, _TOO_NESTED)
            else:
                self._router.route(site, link)


def follow_robots_sitemaps(router: Router, host: Host) -> None:
    """Queues the sitemaps that a host's robots.txt names, if the crawl follows links on it."""
    site, robots_url = host.site, f"{host.origin}/robots.txt"
    if host.robots and router.frontier.settings.reads_sitemaps and site.scope.touches(host.origin):
        parent = Link(robots_url, key_of(robots_url))
        for href in host.robots.sitemaps[:_SITEMAPS_IN_ROBOTS]:
            if target := resolve(robots_url, href):
                router.route(site, link_from(site, parent, target, Kind.SITEMAP, 0))


def link_from(site: Site, parent: Link, target: str, kind: Kind, depth: int) -> Link:
    ids: Collection[str] = suspects_in(target)
    # A server that sends a page to itself with a new id has started a session.
    if ids and (parent.kind != Kind.PAGE or key_of(without(target, ids)) != parent.key):
        ids = session_ids(parent, [target], site.cookies.recent_values())
    return Link(
        url=target,
        key=key_of(without(target, ids)),
        kind=kind,
        depth=depth,
        parent_site=site.id,
        parent=parent.key,
        referer=parent.url,
    )
