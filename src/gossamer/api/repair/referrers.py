"""Works out how a URL that the table does not know was found, from the records before its own."""

from collections.abc import Iterable

from gossamer.fetch.codings import decode
from gossamer.model.captures import Capture
from gossamer.model.urls import Flag, Kind, Link
from gossamer.page.parse_result import ParseResult
from gossamer.storage.reading import Record
from gossamer.web.rules import limits
from gossamer.web.rules.robots import Robots
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.resolve import resolve


class Referrers:
    """Keeps the first link to each wanted URL, which gives its kind, depth and parent."""

    def __init__(self, wanted: set[int], robots_token: str) -> None:
        self._wanted, self._robots_token = wanted, robots_token
        self._links: dict[int, Link] = {}

    def link_to(self, url: str, key: int) -> Link:
        return self._links.get(key) or Link(url, key, depth=1)

    def note(self, parent: Link, capture: Capture, record: Record, found: ParseResult) -> None:
        page, sitemap = found.page, found.sitemap
        encoding = page.encoding if page else "utf-8"
        base = found.base_of(parent.url)

        def add(hrefs: Iterable[str], kind: Kind, depth: int, flags: int = 0) -> None:
            targets = [url for href in hrefs if (url := _target_of(base, href, encoding))]
            for url in targets:
                if (key := key_of(url)) in self._wanted and key not in self._links:
                    self._links[key] = Link(
                        url=url,
                        key=key,
                        kind=kind,
                        flags=flags,
                        depth=depth,
                        parent_site=capture.site,
                        parent=parent.key,
                        link_score=parent.link_score / len(targets),
                        hops=parent.hops + 1 if flags & Flag.REDIRECT else 0,
                    )

        if parent.kind == Kind.ROBOTS:
            body = decode(
                record.head, record.body.start(limits.ROBOTS_BYTES), limits.ROBOTS_BYTES
            ).data
            add(Robots(body, self._robots_token).sitemaps, Kind.SITEMAP, 0)
        elif target := capture.location or (found.refresh and found.refresh.href):
            add([target], parent.kind, parent.depth, parent.flags & Flag.SEED | Flag.REDIRECT)
        if sitemap and sitemap.kind == "index":
            add((url for url, _ in sitemap.entries), Kind.SITEMAP, parent.depth + 1)
        elif sitemap:
            add((url for url, _ in sitemap.entries), Kind.PAGE, 1, Flag.IN_SITEMAP)
        add(page.links if page else (), Kind.PAGE, parent.depth + 1)
        add(found.header_links, Kind.PAGE, parent.depth + 1)
        if listing := found.listing:
            add((url for url, _ in listing.entries), Kind.PAGE, parent.depth + 1, Flag.IN_SITEMAP)
        if feed := sitemap or listing:
            add(feed.other_pages, Kind.PAGE, parent.depth + 1)
        add(found.assets, Kind.ASSET, parent.depth)


def _target_of(base: str, href: str, encoding: str) -> str | None:
    """A page's links have lost their fragments, apart from the routes that a rendering names."""
    target, (_, mark, route) = resolve(base, href, encoding), href.partition("#")
    return target and target + mark + route
