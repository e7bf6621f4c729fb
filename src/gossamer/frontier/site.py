"""One leased site, as far as it is in memory."""

from collections import Counter
from copy import copy
from enum import StrEnum
from typing import NamedTuple

import msgspec

from gossamer.fetch.cookies import Cookie, CookieJar
from gossamer.frontier.politeness.limiters import NEVER, HostLimiter, RateLimiter
from gossamer.frontier.queues.host import Host, HostState
from gossamer.frontier.queues.scores import budget_share
from gossamer.frontier.recrawl.policy import RecrawlPolicy
from gossamer.model.counters import Counters
from gossamer.model.urls import Link, State, Url
from gossamer.placement.loads import USUAL_RESPONSE
from gossamer.placement.sizes import Growth, unseen
from gossamer.settings import Settings, SiteSettings
from gossamer.web.rules.scope import Root, SiteScope
from gossamer.web.rules.traps import Traps
from gossamer.web.urls.parts import authority_of, hostname_of, origin_of
from gossamer.web.urls.sites import site_id


class SavedState(msgspec.Struct, omit_defaults=True):
    """What a site's next worker should know."""

    cookies: list[Cookie] = []
    traps: list[str] = []
    revisit_price: float = 0.0  # of a revisit
    growth: Growth = msgspec.field(default_factory=Growth)
    response_time: float = 0.0
    latency: dict[str, float] = {}


class Hold(StrEnum):
    AWAITED = "awaited"  # paused during this run, which waits for it
    PAUSED = "paused"
    BLOCKED = "blocked"


class SitePolicy(NamedTuple):
    """What others decide for a site: the user, and the sites that link to it."""

    overrides: SiteSettings
    hold: Hold | None
    rank: float
    seeded: bool
    next_owner: int | None = None  # the lease that is to have it next


class StoredSite(NamedTuple):
    name: str
    counters: Counters
    policy: SitePolicy
    memory: SavedState
    idle_for: float | None  # since its last worker left it
    roots: list[Root]
    hosts: list[HostState]
    with_waiting: set[int]  # numbers of hosts
    keys: list[int] | None  # None if there are too many to load
    fatal: set[int]  # keys of the URLs that keep killing workers


class Site:
    """`live` holds every URL that is active or has uncommitted changes: for those, memory is the
    truth. `seen` caches the keys of known URLs, and holds them all while `complete` is true.
    """

    def __init__(self, stored: StoredSite, settings: Settings, now: float) -> None:
        self.name = stored.name
        self.id = site_id(stored.name)
        self.scope = SiteScope(settings.scope, stored.roots)
        self.traps = Traps(stored.memory.traps)
        self.jar = CookieJar(stored.memory.cookies)
        self.fatal = stored.fatal
        self.policy = stored.policy
        self.recrawl = RecrawlPolicy(
            settings.revisit_min, settings.revisit_max, stored.memory.revisit_price
        )
        self.voted_for: Counter[str] = Counter()
        self.growth, self._found = stored.memory.growth, stored.counters.known
        self.response = stored.memory.response_time  # smoothed; 0 until one has come
        self.latency = stored.memory.latency
        self.taken_at, self.answers = now, 0
        self.quickest = self.quickest_connect = float("inf")
        own = settings.for_site(self.name, stored.policy.overrides)
        self.priority, self.pin = own.priority or 1.0, own.region
        self.delay, self.per_host, self.budget = own.delay or 0.0, own.per_host or 1, own.max_pages
        # A predecessor may have sent a request just as it left.
        self._last_sent = NEVER if stored.idle_for is None else now - stored.idle_for
        gap = self.delay / 4 if settings.domain_delay is None else settings.domain_delay
        self.gate = RateLimiter(gap, self._last_sent)
        self.paces: dict[str, HostLimiter] = {}
        self.hosts: dict[str, Host] = {}

        self.live: dict[int, Url] = {}
        self.seen = set(stored.keys or ())
        self.complete = stored.keys is not None
        self.unsure: list[Link] = []  # for the table to look up
        self.hrefs: dict[object, dict[str, int]] = {}  # the keys of links already dealt with

        self.stored = stored.counters
        self.gained = Counters()  # since the last checkpoint, as are the next three
        self.changed_urls: dict[int, Url] = {}
        self.changed_hosts: set[Host] = set()
        self.new_roots: list[Root] = []
        self.last_inbox_batch = 0  # the id of the last inbox batch taken in
        self.has_mail = True

        self.in_flight = self.pages_in_flight = self.retrying = 0
        self.idle_since: float | None = None
        self.leaving = False  # it starts nothing more, and is released once drained

    @property
    def pages(self) -> int:
        return self.stored.pages + self.gained.pages

    @property
    def share(self) -> float:
        return budget_share(self.policy.rank, self.policy.seeded, self.priority)

    @property
    def waiting(self) -> int:
        return self.stored.waiting + self.gained.waiting

    def unseen(self) -> int:
        """Within its budget."""
        predicted = unseen(self.growth, self.stored.known + self.gained.known, self.waiting)
        room = predicted if self.budget is None else self.budget - self.pages - self.waiting
        return round(max(min(predicted, room), 0))

    def period(self) -> float:
        """The time between its fetches, with all the connections that it can use."""
        response = self.response or USUAL_RESPONSE
        host = max(self.hosts.values(), key=lambda host: host.queued, default=None)
        gap = host.pace.gap if host else self.delay
        share = (
            host.queued / sum(h.queued for h in self.hosts.values())
            if host and host.queued
            else 1.0
        )
        return max(share * max(gap, response * (2 if gap else 1) / self.per_host), self.gate.gap)

    def note_answer(self, duration: float, connect: float | None) -> None:
        """Called once its links are taken in."""
        found = self.stored.known + self.gained.known
        self.growth.observe(max(found - self._found, 0))
        self._found, self.answers = found, self.answers + 1
        self.response += (duration - self.response) / min(self.answers, 10)
        self.quickest = min(self.quickest, duration)
        self.note_connect(connect)

    def note_connect(self, connect: float | None) -> None:
        if connect is not None:
            self.quickest_connect = min(self.quickest_connect, connect)

    def note_listed(self) -> None:
        self.growth.listed += 1
        self._found += 1

    def pace_of(self, url: str) -> HostLimiter:
        """Shared by every scheme and port of a host name."""
        hostname = hostname_of(url)
        if hostname not in self.paces:
            self.paces[hostname] = HostLimiter(self.delay, self.per_host, self._last_sent)
        return self.paces[hostname]

    def add_host(self, state: HostState) -> Host:
        host = self.hosts[state.origin] = Host(self, state, self.pace_of(state.origin))
        return host

    def host_of(self, url: Url) -> Host:
        if not url.origin:
            url.origin = self.hosts[origin_of(url.url)].origin
        return self.hosts[url.origin]

    def trusts(self, url: str) -> bool:
        authority = authority_of(url)
        hosts = (self.hosts.get(f"{scheme}://{authority}") for scheme in ("http", "https"))
        return any(host.state.trusted for host in hosts if host)

    def keep(self, url: Url) -> None:
        if url.key not in self.live:
            self.live[url.key] = url
            self.host_of(url).live += 1

    def let_go(self, url: Url) -> None:
        """Leaves a URL to the table, unless memory still knows better."""
        if not url.active and url.key not in self.changed_urls and self.live.get(url.key) is url:
            del self.live[url.key]
            self.host_of(url).live -= 1

    def move(self, url: Url, state: State) -> None:
        if state != url.state:
            self.gained.count(url.state, -1)
            self.gained.count(state, 1)
            url.state = state

    def forget(self) -> None:
        """A site and its hosts refer to one another, and the collector comes by too seldom."""
        for host in self.hosts.values():
            host.forget()
        self.live, self.seen, self.hrefs, self.traps = {}, set(), {}, Traps()

    def memory(self) -> SavedState:
        return SavedState(
            self.jar.cookies(),
            sorted(self.traps.exhausted),
            self.recrawl.price,
            copy(self.growth),
            self.response,
            dict(self.latency),
        )
