"""A bounded sample of what a crawl knows of one site.

Keys are hashes, so the first rows in key order are a fair sample, and the primary key finds them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from gossamer.errors import GossamerError
from gossamer.frontier.patterns.table import SavedPatterns
from gossamer.model.counters import Counters
from gossamer.model.reasons import Reason
from gossamer.model.urls import Flag, Kind, Link, State, Url
from gossamer.page.extract.barriers import PageEvidence, is_login_url
from gossamer.settings import Settings
from gossamer.table import meta
from gossamer.table.crawl import link_log, loading
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.database import Database
from gossamer.table.history import captures
from gossamer.table.history.reader import CaptureReader
from gossamer.table.layout.rows import COUNTERS, decode_link
from gossamer.web.media import may_be_html
from gossamer.web.rules.scope import LinkRules, Root, SeedHosts, SiteScope
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.sites import Sites, site_id
from gossamer.web.urls.tool_links import names_its_page, tool_links

AnyLink = TypeVar("AnyLink", bound=Link)

SITES = 10
_SEEDS = 5  # of each site
_ROWS = 1000
_HOPS = 5
_LARGEST_READ = 2_000_000
_JOINED = "EXISTS (SELECT 1 FROM urls u WHERE u.site = r.site AND u.key = r.key)"


class SiteSample:
    """Some of a site's seeds, URLs and refused links, with the pages that they gave."""

    def __init__(
        self, db: Database, storage: CrawlStorage, sites: Sites, site: int, seeds: Sequence[Url]
    ) -> None:
        self.seeds = seeds  # or the URLs that they redirect to
        self.settings: Settings = meta.settings(db)
        self._shard = shard = db.for_site(site)
        self.counters = Counters(*shard.rows(f"SELECT {COUNTERS} FROM sites WHERE id = ?", site)[0])
        keys = shard.column("SELECT key FROM urls WHERE site = ? ORDER BY key LIMIT ?", site, _ROWS)
        urls = loading.look_up(db, site, keys)
        self.urls = [urls[key] for key in keys if urls[key].kind == Kind.PAGE]
        self.scale = _scale_of(keys)
        roots = shard.rows("SELECT authority, directory FROM roots WHERE site = ?", site)
        self.scope = SiteScope(self.settings.scope, (Root(*row) for row in roots))
        self.rules = LinkRules(self.settings, meta.run_state(db).folder_sites)
        self._db, self._sites, self._site = db, sites, site
        self._reader = CaptureReader(storage, db=db, in_order=False)
        self._read: dict[int, PageEvidence | None] = {}

    @cached_property
    def learned(self) -> SavedPatterns:
        saved = self._shard.value("SELECT saved_state FROM sites WHERE id = ?", self._site)
        return loading.decode_saved_state(saved).rules if saved else SavedPatterns()

    @cached_property
    def pages(self) -> list[Url]:
        return [url for url in self.urls if url.state == State.FETCHED and url.is_archived]

    @cached_property
    def seed_hosts(self) -> SeedHosts:
        return SeedHosts(loading.seeds_of(self._shard, [self._site])[self._site])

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
        rows = self._shard.rows(
            f"SELECT key, url, reason, link, {_JOINED} FROM refusals r WHERE site = ? ORDER BY key LIMIT ?",
            self._site,
            _ROWS,
        )
        packed = link_log.least_keys_out_of_scope(self._shard, self._site, _ROWS)
        keys = sorted({*packed, *(row[0] for row in rows)})[:_ROWS]
        found: dict[int, tuple[Reason, Link] | None] = dict.fromkeys(keys)
        for key, url, reason, stored, joined_later in rows:
            if (
                key in found
                and not joined_later
                and (link := decode_link(stored)).kind == Kind.PAGE
            ):
                found[key] = Reason(reason), replace(link, url=url, key=key)
        has_reason = {row[0] for row in rows if row[2] != Reason.NOFOLLOW}
        wanted = (found.keys() & packed) - has_reason
        joined = self._shard.among(
            "SELECT key FROM urls WHERE site = ? AND key IN", [*wanted], self._site
        )
        wanted.difference_update(key for (key,) in joined)
        for link in link_log.find_out_of_scope(self._shard, self._site, wanted):
            found[link.key] = Reason.SCOPE, link
        by_reason = defaultdict(list)
        for reason, link in filter(None, found.values()):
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
        sql = (
            f"SELECT 1 FROM refusals r WHERE site = ? AND key = ? AND reason = ? AND NOT {_JOINED}"
        )
        return [
            Link(url, key_of(url))
            for url in sorted(urls)[:_ROWS]
            if (site := site_id(self._sites.site_of_url(url))) != self._site
            and self._db.of_site(site, sql, site, key_of(url), str(reason))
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
        sql = "SELECT id, url, location FROM captures WHERE site = ? AND key IN"
        latest = {url: to for _, url, to in sorted(self._shard.among(sql, keys, self._site))}
        return {url: target for url, target in latest.items() if target}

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
    sites, seeds, site = meta.sites(db), defaultdict(list), -(1 << 63)
    for _ in range(SITES):
        if not (
            found := db.first_rows(
                "SELECT site FROM seeds WHERE site > ? ORDER BY site", site, limit=1
            )
        ):
            break
        site, sql = found[0][0], "SELECT url FROM seeds WHERE site = ? ORDER BY key LIMIT ?"
        for address in db.for_site(site).column(sql, site, _SEEDS):
            if url := _end_of_redirects(db, sites, address):
                seeds[site_id(sites.site_of_url(url.url))].append(url)
    return [
        SiteSample(db, storage, sites, site, own)
        for site, own in seeds.items()
        if not db.for_site(site).value("SELECT hold FROM sites WHERE id = ?", site)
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
