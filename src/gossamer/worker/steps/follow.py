"""The links that come of an answer: a redirect, a page's links and assets, a sitemap's entries."""

from gossamer.frontier.links.router import Router
from gossamer.frontier.queues.host import Host
from gossamer.frontier.queues.scores import path_weight
from gossamer.model.reasons import Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link, Url
from gossamer.web.html.parse import ParsedHtml
from gossamer.web.rules import limits
from gossamer.web.rules.signals import Signal
from gossamer.web.sitemaps import Sitemap
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.resolve import resolve
from gossamer.worker.steps.parse import ParseResult

_PROMPT_REFRESH = 10  # seconds; a page that waits longer is a page, not a redirect
_SITEMAPS_IN_ROBOTS = 5000
_PASSED_ON = Flag.SEED | Flag.IN_SITEMAP | Flag.ANY_SCOPE | Flag.FROM_DUPLICATE | Flag.FOCUSED
_TOO_NESTED = Verdict(Reason.LIMIT, f"in sitemaps nested over {limits.SITEMAP_NESTING} deep")


def follow_redirect(router: Router, host: Host, url: Url, target: str) -> None:
    flags = url.flags & _PASSED_ON | Flag.REDIRECT
    if url.flags & Flag.TRUSTED and host.is_private:
        flags |= Flag.TRUSTED
    place = (url.depth, host.site.id, url.key)
    link = Link(
        target, key_of(target), url.kind, flags, *place, url.link_score, url.weight, url.hops + 1
    )
    router.route(host.site, link)


def follow_findings(
    router: Router, host: Host, url: Url, found: ParseResult, *, again: bool
) -> None:
    site, page = host.site, found.page
    if url.flags & Flag.SEED and (url.hops or found.sitemap):
        # A sitemap speaks for its whole host, wherever on it the file is.
        root = f"{host.origin}/" if found.sitemap else url.url
        if router.add_root(site, root) and not found.sitemap:
            offer_sitemaps(router, host)
    if found.sitemap:
        _follow_sitemap(router, host, url, found.sitemap)
    base, encoding = url.url, page.encoding if page else "utf-8"
    if page and page.base is not None:
        base = resolve(base, page.base, encoding) or base
    is_duplicate = False
    if page and found.fingerprint is not None and url.kind == Kind.PAGE and not again:
        is_duplicate = site.traps.observe(url.url, found.fingerprint, page.text)
    flags = Flag.FROM_DUPLICATE if is_duplicate else 0
    if found.refresh and (target := resolve(base, found.refresh.href, encoding)):
        if found.refresh.seconds <= _PROMPT_REFRESH and url.hops < limits.REDIRECTS:
            follow_redirect(router, host, url, target)
        else:
            router.follow(
                site, url, base, ParsedHtml({target: b""}, set(), None, [], b"", encoding), flags
            )
    if page and url.kind != Kind.ASSET:
        flags |= Flag.NOFOLLOW if found.signals and found.signals & Signal.NOFOLLOW else 0
        router.follow(site, url, base, page, flags, again=again)
    if found.added:
        # The user asked for these, so they are never cut as a trap.
        added = ParsedHtml(dict.fromkeys(found.added, b""), set(), None, [], b"", "utf-8")
        router.follow(site, url, base, added, flags & Flag.NOFOLLOW, again=again)
    for href in dict.fromkeys(found.assets):
        if target := resolve(base, href, encoding):
            # Style sheets that import one another without end are stopped as redirects are.
            hops = url.hops + 1 if url.kind == Kind.ASSET else 0
            link = Link(
                target, key_of(target), Kind.ASSET, 0, url.depth, site.id, url.key, hops=hops
            )
            router.route(site, link)


def offer_sitemaps(router: Router, host: Host) -> None:
    """Those that a host's robots.txt names, if the crawl follows links on that host."""
    if host.robots and router.frontier.settings.sitemaps and host.site.scope.touches(host.origin):
        robots_url = f"{host.origin}/robots.txt"
        for href in host.robots.sitemaps[:_SITEMAPS_IN_ROBOTS]:
            if target := resolve(robots_url, href):
                parent = (host.site.id, key_of(robots_url))
                router.route(host.site, Link(target, key_of(target), Kind.SITEMAP, 0, 0, *parent))


def _follow_sitemap(router: Router, host: Host, url: Url, sitemap: Sitemap) -> None:
    site, is_index = host.site, sitemap.kind == "index"
    flags = 0 if is_index else Flag.IN_SITEMAP
    if router.frontier.settings.scope == "page":
        flags |= Flag.ANY_SCOPE
    # A sitemap's depth counts the indexes above it.
    kind, depth = (Kind.SITEMAP, url.depth + 1) if is_index else (Kind.PAGE, 1)
    share = url.link_score / (len(sitemap.entries) or 1)
    for target, modified in sitemap.entries:
        link = Link(target, key_of(target), kind, flags, depth, site.id, url.key, share)
        link.modified, link.weight = modified, path_weight(target)
        if router.weigh and not is_index:
            link.weight *= router.weigh(target, b"", url.url, depth)
        if router.focus and router.focus.matches(target, b""):
            link.flags |= Flag.FOCUSED
        if is_index and depth > limits.SITEMAP_NESTING:
            router.refuse(site, link, _TOO_NESTED)
        else:
            router.route(site, link)
