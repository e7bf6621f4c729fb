"""Step 7: route the links in a response: a redirect, a page's links and assets, a sitemap's URLs."""

import re
from collections.abc import Iterable

from gossamer.frontier.links.page_links import PageLinks
from gossamer.frontier.links.router import Router
from gossamer.frontier.queues.host import Host
from gossamer.frontier.queues.scores import path_weight
from gossamer.frontier.recrawl.versions import change_between
from gossamer.frontier.site import Site
from gossamer.model.captures import Capture
from gossamer.model.reasons import Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link, Url, Version
from gossamer.web.html.parse import ParsedHtml
from gossamer.web.rules import limits
from gossamer.web.rules.novelty import FetchedPage
from gossamer.web.rules.signals import Signal
from gossamer.web.sitemaps import Sitemap
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.parts import path_of
from gossamer.web.urls.resolve import resolve
from gossamer.worker.steps.content import ParseResult
from gossamer.worker.steps.parse import Parsed

_SITEMAPS_IN_ROBOTS = 5000
_SITEMAP_WORDS = re.compile("site[-_]?map|xml", re.I)
_KEPT_BY_REDIRECTS = (
    Flag.SEED
    | Flag.IN_SITEMAP
    | Flag.ANY_SCOPE
    | Flag.FROM_DUPLICATE
    | Flag.FOCUSED
    | Flag.GUESSED
    | Flag.PUBLIC_PARENT
)
_TOO_NESTED = Verdict(Reason.LIMIT, f"in sitemaps nested over {limits.SITEMAP_NESTING} deep")


class LinkFollower:
    """Makes a Link of each URL that a response names, and gives it to the router."""

    def __init__(self, router: Router, page_links: PageLinks) -> None:
        self._router, self._page_links = router, page_links

    def follow(
        self, host: Host, url: Url, parsed: Parsed, capture: Capture, before: Version | None
    ) -> None:
        """`before` is the URL's version before this fetch."""
        if capture.location:
            self.follow_redirect(host, url, capture.location)
        elif capture.is_success:
            found, page = parsed.found, parsed.found.page
            is_revisit = bool(before and before.stored_at)
            if is_revisit:
                if change_between(before, url.version):
                    url.flags &= ~Flag.DUPLICATE
            elif page and found.fingerprint is not None and url.kind == Kind.PAGE:
                fetched = FetchedPage(url.url, page, found.body, found.fingerprint, capture.time)
                url.flags |= Flag.DUPLICATE * host.site.traps.observe(fetched)
            self.follow_content(host, url, found, is_revisit=is_revisit)
        response = parsed.fetched.response
        host.site.stats.note_response(response.duration, response.connect)

    def follow_redirect(self, host: Host, url: Url, target: str) -> None:
        # A missing sitemap often redirects to a page, which must not be taken for a sitemap.
        if url.flags & Flag.GUESSED and not _SITEMAP_WORDS.search(path_of(target)):
            return
        flags = url.flags & _KEPT_BY_REDIRECTS | Flag.REDIRECT
        if url.flags & Flag.TRUSTED and host.address.is_private:
            flags |= Flag.TRUSTED
        link = _link_from(host.site, url, target, url.kind, url.depth)
        link.flags, link.link_score, link.weight = flags, url.link_score, url.weight
        link.hops, link.referer = url.hops + 1, url.referer
        self._router.route(host.site, link)

    def follow_content(self, host: Host, url: Url, found: ParseResult, *, is_revisit: bool) -> None:
        """On a revisit, the links have been followed before, so they pass on no more score."""
        site, page, follow = host.site, found.page, self._page_links.follow
        if url.flags & Flag.SEED and (url.hops or found.sitemap):
            # A sitemap brings its whole host into scope, wherever on that host the file is.
            root = f"{host.origin}/" if found.sitemap else url.url
            if self._router.seen.add_root(site, root) and not found.sitemap:
                follow_robots_sitemaps(self._router, host)
        if sitemap := found.sitemap or found.listing:
            # A feed may offer a next page for ever, so that is followed only while entries are new.
            seen = site.urls.seen
            if sitemap.other_pages and (
                is_revisit or any(key_of(entry.url) not in seen for entry in sitemap.entries)
            ):
                follow(
                    site, url, url.url, _page_with(sitemap.other_pages), 0, is_revisit=is_revisit
                )
            self._follow_sitemap(site, url, sitemap)
        base, encoding = found.base_of(url.url), page.encoding if page else "utf-8"
        flags = Flag.FROM_DUPLICATE if url.flags & Flag.DUPLICATE else 0
        flags |= Flag.NOFOLLOW if found.signals and found.signals & Signal.NOFOLLOW else 0
        if found.refresh:
            if (target := found.redirect_target(url.url)) and url.hops < limits.REDIRECTS:
                self.follow_redirect(host, url, target)
            elif found.refresh.href and (target := found.resolve(url.url, found.refresh.href)):
                follow(site, url, base, _page_with([target], encoding), flags)
        if page and url.kind != Kind.ASSET:
            follow(site, url, base, page, flags, is_revisit=is_revisit)
        if found.header_links and url.kind != Kind.ASSET:
            follow(site, url, url.url, _page_with(found.header_links), flags, is_revisit=is_revisit)
        if found.hook_links:
            # The user's hook asked for these, so they are never cut as a trap.
            follow(
                site,
                url,
                base,
                _page_with(found.hook_links),
                flags & Flag.NOFOLLOW,
                is_revisit=is_revisit,
            )
        for href in dict.fromkeys(found.assets):
            if target := resolve(base, href, encoding):
                link = _link_from(site, url, target, Kind.ASSET, url.depth)
                # The limit on redirects also stops style sheets that import each other for ever.
                link.hops = url.hops + 1 if url.kind == Kind.ASSET else 0
                self._router.route(site, link)
        if url.flags & Flag.SEED and not found.sitemap:
            self._guess_sitemap(host)

    def _guess_sitemap(self, host: Host) -> None:
        """Tries the usual place on a seed's host, if robots.txt names no sitemap."""
        frontier, target = self._router.frontier, f"{host.origin}/sitemap.xml"
        settings, link = frontier.settings, Link(target, key_of(target), Kind.SITEMAP, Flag.GUESSED)
        wants_all = settings.scope not in ("page", "web") and settings.max_depth is None
        may_guess = wants_all and settings.sitemaps and host.robots and not host.robots.sitemaps
        if may_guess and not frontier.url_filter.check_rules(host.site, link):
            self._router.route(host.site, link)

    def _follow_sitemap(self, site: Site, url: Url, sitemap: Sitemap) -> None:
        router, is_index = self._router, sitemap.kind == "index"
        score_hook, focus = self._page_links.score_hook, self._page_links.focus
        flags = 0 if is_index else Flag.IN_SITEMAP
        if router.frontier.settings.scope == "page":
            flags |= Flag.ANY_SCOPE
        # A sitemap's depth counts the indexes above it.
        kind, depth = (Kind.SITEMAP, url.depth + 1) if is_index else (Kind.PAGE, 1)
        nesting, hops = depth if is_index else 0, 0
        if url.kind == Kind.PAGE:
            # It was linked as a page, and so are its entries. They may be further sitemaps.
            kind, depth = Kind.PAGE, url.depth + (not url.flags & Flag.IN_SITEMAP)
            flags = Flag.IN_SITEMAP | url.flags & (Flag.FROM_DUPLICATE | Flag.ANY_SCOPE)
            nesting = hops = url.hops + 1
        share = url.link_score / (len(sitemap.entries) or 1)
        for target, modified in sitemap.entries:
            link = _link_from(site, url, target, kind, depth)
            link.flags = flags | Flag.FOCUSED if focus and focus.matches(target, b"") else flags
            link.link_score, link.modified, link.weight = share, modified, path_weight(target)
            link.hops = hops
            if score_hook and not is_index:
                link.weight *= score_hook(target, b"", url.url, depth)
            if nesting > limits.SITEMAP_NESTING:
                router.refuse(site, link, _TOO_NESTED)
            else:
                router.route(site, link)


def follow_robots_sitemaps(router: Router, host: Host) -> None:
    """Queues the sitemaps that a host's robots.txt names, if the crawl follows links on it."""
    site, robots_url = host.site, f"{host.origin}/robots.txt"
    if host.robots and router.frontier.settings.sitemaps and site.scope.touches(host.origin):
        parent = Link(robots_url, key_of(robots_url))
        for href in host.robots.sitemaps[:_SITEMAPS_IN_ROBOTS]:
            if target := resolve(robots_url, href):
                router.route(site, _link_from(site, parent, target, Kind.SITEMAP, 0))


def _link_from(site: Site, parent: Link, target: str, kind: Kind, depth: int) -> Link:
    return Link(
        url=target,
        key=key_of(target),
        kind=kind,
        depth=depth,
        parent_site=site.id,
        parent=parent.key,
        referer=parent.url,
    )


def _page_with(hrefs: Iterable[str], encoding: str = "utf-8") -> ParsedHtml:
    links = dict.fromkeys(hrefs, b"")
    return ParsedHtml(
        links=links, nofollow_hrefs=set(), base=None, metas=[], text=b"", encoding=encoding
    )
