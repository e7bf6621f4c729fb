"""A bounded sample of what a crawl knows of one site.

Keys are hashes, so the first rows in key order are a fair sample, and the primary key finds them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from gossamer.errors import GossamerError
from gossamer.frontier.patterns.table import SavedPatterns
from gossamer.model.reasons import Reason
from gossamer.model.urls import Flag, Kind, Link, State, Url
from gossamer.page.extract.barriers import PageEvidence, is_login_url
from gossamer.settings import Settings
from gossamer.table import meta
from gossamer.table.crawl import loading
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.database import Database
from gossamer.table.history import captures
from gossamer.table.history.reader import CaptureReader
from gossamer.table.queries import one_site
from gossamer.table.queries.one_site import OneSite
from gossamer.web.media import may_be_html
from gossamer.web.rules.scope import LinkRules, SeedHosts, SiteScope
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.sites import Sites, site_id
from gossamer.web.urls.tool_links import names_its_page, tool_links

AnyLink = TypeVar("AnyLink", bound=Link)

SITES = 10
_SEEDS = 5  # of each site
_ROWS = 1000
_HOPS = 5
_LARGEST_READ = 2_000_000


class SiteSample:
    """Some of a site's seeds, URLs and refused links, with the pages that they gave."""

    def __init__(
        self, db: Database, storage: CrawlStorage, sites: Sites, site: int, seeds: Sequence[Url]
    ) -> None:
        self.seeds = seeds  # or the URLs that they redirect to
        self.settings: Settings = meta.settings(db)
        self._rows = OneSite(db, site)
        self.counters, keys = self._rows.summary().counters, self._rows.least_keys(_ROWS)
        urls = loading.look_up(db, site, keys)
        self.urls = [urls[key] for key in keys if urls[key].kind == Kind.PAGE]
        self.scale = _scale_of(keys)
        self.scope = SiteScope(self.settings.scope, self._rows.roots())
        self.rules = LinkRules(self.settings, meta.run_state(db).folder_sites)
        self._db, self._sites, self._site = db, sites, site
        self._reader = CaptureReader(storage, db=db, in_order=False)
        self._read: dict[int, PageEvidence | None] = {}

    @cached_property
    def learned(self) -> SavedPatterns:
        return self._rows.saved_state().rules

    @cached_property
    def pages(self) -> list[Url]:
        return [url for url in self.urls if url.state == State.FETCHED and url.is_archived]

    @cached_property
    def seed_hosts(self) -> SeedHosts:
        return SeedHosts(self._rows.seeds())

    @cached_property
    def size(self) -> int:
        """How many pages the crawl has of this site, or may still get."""
        to_come = [
            url for url in self.urls if url.state == State.WAITING or url.flags & Flag.TRANSIENT
        ]
        return self.counters.pages + self.count(to_come)

    def count(self, urls: Sequence[Link]) -> int:
        """Estimates how many of the site's URLs are like these of the sample."""
        return round(len(urls) * self.scale)

    @cached_property
    def refusals(self) -> tuple[Mapping[Reason, list[Link]], float]:
        """The refused links to this site by their reason, and how many each stands for."""
        stored = self._rows.least_refusals(_ROWS)
        logged = self._rows.least_keys_out_of_scope(_ROWS)
        keys = sorted({*logged, *(link.key for link, _ in stored)})[:_ROWS]
        wanted = set(keys) - self._rows.known_keys(keys)
        found = {link.key: (why.reason, link) for link, why in stored if link.kind == Kind.PAGE}
        has_reason = {link.key for link, why in stored if why.reason != Reason.NOFOLLOW}
        for link in self._rows.out_of_scope(wanted.intersection(logged) - has_reason):
            found[link.key] = Reason.SCOPE, link
        by_reason = defaultdict(list)
        for reason, link in (found[key] for key in sorted(wanted.intersection(found))):
            by_reason[reason].append(link)
        return by_reason, _scale_of(keys)

    @cached_property
    def views(self) -> set[str]:
        """The pages that are no content of their own: logins, and other views of a page."""
        parents = self._parents_of(self.pages)
        logins = {url.url for url in self.pages if is_login_url(url.url)}
        return logins | {url for url, parent in parents.items() if names_its_page(url, parent)}

    @cached_property
    def content_size(self) -> int:
        return self.size - round(len(self.views) * self.scale)

    def tool_links(self, links: Sequence[Link], scale: float) -> set[str]:
        return tool_links(self._parents_of(links), self.counters.pages, scale)

    def _parents_of(self, links: Sequence[Link]) -> dict[str, str]:
        """Maps each link to the page that it was found on, before any redirects."""
        parents: dict[str, str] = {}
        steps = {link.url: link for link in links}
        for _ in range(_HOPS):
            keys = list({link.parent for link in steps.values() if link.parent is not None})
            pages = loading.look_up(self._db, self._site, keys)
            found = {url: pages[link.parent] for url, link in steps.items() if link.parent in pages}
            parents |= {url: page.url for url, page in found.items()}
            steps = {url: page for url, page in found.items() if steps[url].hops}
        return parents

    def refused_elsewhere(self, urls: Iterable[str], reason: Reason) -> list[Link]:
        """Finds those of a page's links to other sites that are refused for this reason."""
        return [
            Link(url, key_of(url))
            for url in sorted(urls)[:_ROWS]
            if (site := site_id(self._sites.site_of_url(url))) != self._site
            and one_site.is_refused(self._db, site, key_of(url), reason)
        ]

    def most_content(self, links: Sequence[AnyLink], scale: float, kept: int) -> list[AnyLink]:
        """Returns those of the links that lead to content, if they are most of the site."""
        if not is_most(round(len(links) * scale), kept):
            return []
        tools = self.tool_links(links, scale)
        lost = [link for link in links if link.url not in tools]
        return lost if len(lost) > len(tools) and is_most(round(len(lost) * scale), kept) else []

    def is_on_site(self, url: str) -> bool:
        return site_id(self._sites.site_of_url(url)) == self._site

    def redirects(self, urls: Iterable[Url]) -> dict[str, str]:
        """Maps those of the URLs that redirect to their targets."""
        keys = [url.key for url in urls if url.status and 300 <= url.status < 400]
        return self._rows.redirects(keys)

    def read(self, url: str) -> PageEvidence | None:
        """Reads a URL's last response, if that is an HTML page of a usual size."""
        if (key := key_of(url)) not in self._read:
            self._read[key] = None
            if found := captures.of_url(self._db, site_id(self._sites.site_of_url(url)), key):
                # A status must be given even if the archive is damaged or away.
                with suppress(GossamerError, OSError):
                    stored = captures.with_body(self._db, captures.last_version(found))
                    if may_be_html(stored.capture.mime) and stored.capture.size <= _LARGEST_READ:
                        self._read[key] = PageEvidence(self._reader.page(stored))
        return self._read[key]


def sample_sites(db: Database, storage: CrawlStorage) -> list[SiteSample]:
    """Samples up to SITES sites that seeds lead to, other than those that the user has stopped."""
    sites, seeds = meta.sites(db), defaultdict(list)
    for site in one_site.seeded_sites(db, SITES):
        for address in OneSite(db, site).first_seeds(_SEEDS):
            if url := _end_of_redirects(db, sites, address):
                seeds[site_id(sites.site_of_url(url.url))].append(url)
    return [
        SiteSample(db, storage, sites, site, own)
        for site, own in seeds.items()
        if not OneSite(db, site).summary().is_held
    ]


def _end_of_redirects(db: Database, sites: Sites, address: str) -> Url | None:
    url = None
    for _ in range(_HOPS):
        site, key = site_id(sites.site_of_url(address)), key_of(address)
        if not (found := loading.look_up(db, site, [key])):
            break
        url, stored = found[key], captures.of_url(db, site, key)
        if url.flags & Flag.SCHEME_GUESSED and url.state == State.REFUSED:
            address = address.replace("https", "http", 1)
        elif stored and stored[-1].capture.location:
            address = stored[-1].capture.location
        else:
            break
    return url


def _scale_of(keys: Sequence[int]) -> float:
    """How many rows each of these stands for, from the share of all keys that they span."""
    return (1 << 64) / (keys[-1] + (1 << 63) + 1) if len(keys) == _ROWS else 1.0


def is_most(missing: int, kept: int) -> bool:
    """Whether so many URLs are most of a site. Any site may have a link or two that lead nowhere."""
    return missing >= max(3, 2 * kept)
