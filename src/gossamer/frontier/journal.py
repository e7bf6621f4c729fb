"""Everything that has happened since the last checkpoint. It is committed whole, or not at all."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from gossamer.frontier.queues.host import HostState
from gossamer.frontier.site import SavedState, Site
from gossamer.model.captures import Capture, Change
from gossamer.model.counters import Counters
from gossamer.model.urls import Link, Refusal, Url
from gossamer.web.rules.scope import Root

UrlChange = tuple[HostState, Url, float]  # with its score


class Extract(NamedTuple):
    """The rows that plugins took from a page."""

    capture: int  # its place in the journal
    view: str
    rows: bytes


class SiteChange(NamedTuple):
    site: int
    gained: Counters
    urls: list[UrlChange]
    hosts: list[HostState]
    roots: list[Root]
    saved_state: SavedState
    last_inbox_batch: int
    busy: bool
    released: bool
    needed_multiplier: float | None  # the level at which it may go on, if that is all it waits for
    region: str | None  # that it is pinned to


@dataclass
class Journal:
    touched: set[Site] = field(default_factory=set)
    captures: list[Capture] = field(default_factory=list)
    extracts: list[Extract] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    site_links: set[tuple[int, int]] = field(
        default_factory=set
    )  # a site, and one that it links to
    refusals: list[Refusal] = field(default_factory=list)
    outgoing: defaultdict[str, list[Link]] = field(default_factory=lambda: defaultdict(list))
    links: int = 0  # taken in as news
    urgent: bool = False  # it holds a wait that a successor must not miss
    sites: list[SiteChange] = field(default_factory=list)  # filled as the journal is closed

    def close_site(
        self, site: Site, scores: list[float], *, busy: bool, released: bool, needs: float | None
    ) -> None:
        """Copies a site's changes, as the crawl goes on while they are written."""
        urls = [
            (site.host_of(url).state, replace(url), score)
            for url, score in zip(site.changed_urls.values(), scores, strict=True)
        ]
        hosts = [host.state for host in site.changed_hosts]
        site.gained.unseen = (site.unseen() if busy else 0) - site.stored.unseen
        self.sites.append(
            SiteChange(
                site.id,
                site.gained,
                urls,
                hosts,
                site.new_roots,
                site.memory(),
                site.last_inbox_batch,
                busy,
                released,
                needs,
                site.pin,
            )
        )
        site.stored, site.gained = site.stored + site.gained, Counters()
        site.changed_urls, site.changed_hosts, site.new_roots = {}, set(), []
