"""The sites that one worker holds: their queues, and which URL goes out next."""

import re
from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from itertools import count

from gossamer.frontier.journal import Journal
from gossamer.frontier.politeness.limiters import Scheduler
from gossamer.frontier.queues.host import Host, HostState
from gossamer.frontier.queues.scores import score_of
from gossamer.frontier.site import Hold, Site, StoredSite
from gossamer.model.reasons import Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link, State, Url, Version
from gossamer.settings import Settings
from gossamer.units import format_duration, format_time
from gossamer.web.rules import limits
from gossamer.web.rules.robots import Robots, product_token
from gossamer.web.rules.scope import LinkRules
from gossamer.web.urls.parts import path_of

QUEUED_URLS = 100_000  # in one worker's memory
_SHORTEST_HEAD, _LONGEST_HEAD = 20, 20_000
_PARKED_SECONDS = 1800.0
_NOTICE_SECONDS = 1.0  # a revisit is this late through polling alone, with fetches to spare
_FATAL = Verdict(Reason.CRASH, f"set aside: it stopped a worker {limits.WORKER_DEATHS} times")


class Frontier:
    """`clock` is steady, and `wall_clock` gives the times that are stored."""

    def __init__(
        self, settings: Settings, clock: Callable[[], float], wall_clock: Callable[[], float]
    ) -> None:
        self.settings = settings
        self.clock, self.wall_clock = clock, wall_clock
        self.rules = LinkRules(settings)
        self.token = product_token(settings.agent)
        self.sites: dict[str, Site] = {}
        self.scheduler: Scheduler[Host] = Scheduler()
        self.journal = Journal()
        self.low: set[Host] = set()  # hosts whose queue wants refilling from the table
        self.hosts = 0
        self.veto: Callable[[str], Verdict | None] | None = None  # a plugin's
        # With --max-pages, a page is fetched only on a ticket from the table.
        self.permits: int | None = None if settings.max_pages is None else 0
        self.spent = False
        self.level: float | None = None  # see `budget_share`; only a crawl of the whole web has one
        self.starved: set[Host] = set()
        self._breadth_first = settings.max_depth is not None
        self._retries: list[tuple[float, int, Host, Url]] = []
        self._retry_order = count()
        self._not_traps = [re.compile(pattern) for pattern in settings.not_a_trap]

    @property
    def head_length(self) -> int:
        return max(_SHORTEST_HEAD, min(_LONGEST_HEAD, QUEUED_URLS // (self.hosts or 1)))

    def adopt(self, stored: StoredSite) -> Site:
        now = self.clock()
        site = self.sites[stored.name] = Site(stored, self.settings, now)
        for state in stored.hosts:
            host = self.add_host(site, state)
            host.pace.pause(now + (wait := state.not_before - self.wall_clock()))
            if wait > limits.LONGEST_WAIT and not state.parked:
                until = f"it asked us to wait until {format_time(state.not_before)}"
                self.update_host(host, state := state._replace(parked=Verdict(Reason.HTTP, until)))
            if state.robots is not None:
                self.learn_robots(host, Robots(state.robots, self.token))
            if state.number in stored.with_waiting and not host.state.parked:
                host.spilled = True
                self.low.add(host)
        self.journal.touched.add(site)
        return site

    def drop(self, site: Site) -> None:
        del self.sites[site.name]
        site.leaving = True
        self.hosts -= len(site.hosts)
        self.low.difference_update(site.hosts.values())
        self.starved.difference_update(site.hosts.values())

    def add_host(self, site: Site, state: HostState) -> Host:
        self.hosts += 1
        return site.add_host(state)

    def update_host(self, host: Host, state: HostState) -> None:
        if self.settings.forever and state.parked and not host.state.parked:
            # There is no next run to try it again.
            again = self.wall_clock() + min(_PARKED_SECONDS, self.settings.revisit_max)
            state = state._replace(not_before=max(state.not_before, again))
        host.state = state
        host.site.changed_hosts.add(host)
        self.journal.touched.add(host.site)

    def learn_robots(self, host: Host, robots: Robots) -> None:
        host.robots = robots
        state = host.state._replace(delay=max(host.site.delay, robots.crawl_delay))
        if robots.crawl_delay <= limits.LONGEST_WAIT:
            host.pace.widen(robots.crawl_delay)
        elif not host.needs_robots(self.wall_clock()):
            asked = f"robots.txt asks for a Crawl-delay of {format_duration(robots.crawl_delay)}"
            state = state._replace(parked=Verdict(Reason.ROBOTS, asked))
        if state != host.state:
            self.update_host(host, state)

    def changed(self, site: Site, url: Url) -> None:
        site.keep(url)
        site.changed_urls[url.key] = url
        self.journal.touched.add(site)

    def score(self, url: Url) -> float:
        return score_of(url, self._breadth_first)

    def enqueue(self, host: Host, url: Url) -> None:
        host.site.keep(url)
        host.push(url, score_of(url, self._breadth_first))
        self.wake(host)

    def wake(self, host: Host) -> None:
        if not host.scheduled and (host.queued or host.rechecks):
            self.scheduler.wake(host, self.clock())

    def refill(self, host: Host, urls: Iterable[Url], more: bool) -> None:
        host.spilled = more
        site, wall_time = host.site, self.wall_clock()
        for url in urls:
            if url.key in site.live:
                continue
            if url.due is not None and url.due > wall_time:
                self.retry(host, url, url.due - wall_time)
            else:
                self.enqueue(host, url)
        self.journal.touched.add(site)

    def spill(self, host: Host) -> list[Url]:
        """Leaves the tail of a long queue to the table. Call it when no commit is under way."""
        site, spilled = host.site, []
        if host.queued > 2 * self.head_length:
            for url in host.beyond(self.head_length):
                if url.key not in site.changed_urls:
                    host.take(url)
                    url.active, host.spilled = False, True
                    site.let_go(url)
                    spilled.append(url)
        return spilled

    def retry(self, host: Host, url: Url, wait: float) -> None:
        host.site.keep(url)
        host.site.retrying += 1
        url.active = True
        heappush(self._retries, (self.clock() + wait, next(self._retry_order), host, url))

    def next_due(self, now: float) -> Host | None:
        while self._retries and self._retries[0][0] <= now:
            _, _, host, url = heappop(self._retries)
            host.site.retrying -= 1
            if not host.site.leaving:
                self.journal.touched.add(host.site)
                self.enqueue(host, url)
        while host_due := self.scheduler.pop_due(now):
            if not (host_due.preparing or host_due.site.leaving) and self._may_start(host_due):
                return host_due
        return None

    @property
    def next_at(self) -> float | None:
        moment = self.scheduler.next_at
        if self._retries and (moment is None or self._retries[0][0] < moment):
            return self._retries[0][0]
        return moment

    def take(self, host: Host) -> Url | None:
        """The host's best URL. Those that are refused now that their turn has come cost no slot."""
        site = host.site
        while True:
            url = host.peek()
            assert url is not None
            host.take(url)
            if host.spilled and host.queued <= self.head_length // 4:
                self.low.add(host)
            if url.state != State.WAITING and url.version and url.due:
                late = max(self.wall_clock() - url.due - _NOTICE_SECONDS, 0.0)
                site.recrawl.note_visit(late, url.due - url.version.checked, site.pages)
            if verdict := self._last_word(host, url):
                self.settle(
                    site, url, State.FAILED if verdict is _FATAL else State.REFUSED, verdict
                )
            elif url.state != State.WAITING and self.needs_ticket(url) and self._is_booked(site):
                self.settle(
                    site,
                    url,
                    url.state,
                    Verdict(url.reason, url.detail or "") if url.reason else None,
                )
            else:
                break
            if not self._may_start(host):
                return None
        if self.needs_ticket(url):
            site.pages_in_flight += 1
            if self.permits is not None:
                self.permits -= 1
        return url

    def settle(self, site: Site, url: Url, state: State, verdict: Verdict | None = None) -> None:
        site.move(url, state)
        url.reason, url.detail = verdict or (None, None)
        url.active, url.due = False, None
        if self.settings.forever and state in (State.FETCHED, State.FAILED):
            now = self.wall_clock()
            version = url.version or Version(watched=self.settings.revisit_max / 2)
            url.due = now + site.recrawl.interval(version, now - (url.modified or now))
        self.changed(site, url)

    @staticmethod
    def needs_ticket(url: Url) -> bool:
        return url.kind == Kind.PAGE and not url.flags & Flag.COUNTED

    def hand_in_ticket(self, site: Site, *, used: bool) -> None:
        site.pages_in_flight -= 1
        site.gained.pages += used
        if not used:
            self.add_tickets(1)

    def add_tickets(self, number: int) -> None:
        if self.permits is not None:
            self.permits += number
        while self.starved and number > 0:
            self.wake(self.starved.pop())

    def wake_site(self, site: Site) -> None:
        self.journal.touched.add(site)
        for host in site.hosts.values():
            self.wake(host)

    def is_busy(self, site: Site) -> bool:
        if site.in_flight or site.retrying or site.unsure or site.has_mail:
            return True
        if site.policy.hold not in (None, Hold.AWAITED):
            return False
        return any(map(self._has_work, site.hosts.values()))

    def level_needed(self, site: Site) -> float | None:
        """For a site that is not busy."""
        if self.level is None or site.policy.hold or (site.budget and site.pages >= site.budget):
            return None
        has_more = any(host.queued and not host.state.parked for host in site.hosts.values())
        return (
            site.pages / site.share if has_more and site.pages >= self.level * site.share else None
        )

    def _is_past_budget(self, site: Site, pages: int) -> bool:
        if self.spent or (site.budget is not None and pages >= site.budget):
            return True
        return self.level is not None and pages >= self.level * site.share

    def _is_booked(self, site: Site) -> bool:
        return self.permits == 0 or self._is_past_budget(site, site.pages + site.pages_in_flight)

    def _has_work(self, host: Host) -> bool:
        if host.state.parked:
            return False
        if (url := host.peek()) is None:
            return host.spilled
        if host.rechecks or url.kind == Kind.ASSET or url.flags & Flag.COUNTED:
            return True
        return not self._is_past_budget(host.site, host.site.pages)

    def _may_start(self, host: Host) -> bool:
        if (url := host.peek()) is None or host.site.policy.hold or not self._has_work(host):
            return False
        if self._is_booked(host.site) and self.needs_ticket(url):
            self.starved.add(host)
            host.recheck_turn = True
            return bool(host.rechecks)
        return True

    def _last_word(self, host: Host, url: Url) -> Verdict | None:
        """The rules are applied again, as a resumed crawl may have narrower ones."""
        site = host.site
        if host.barred:
            return host.barred
        if url.key in site.fatal:
            return _FATAL
        assert host.robots is not None
        if rule := host.robots.forbids(path_of(url.url)):
            return Verdict(Reason.ROBOTS, f"robots.txt {rule}")
        if not url.vetted and (verdict := self.judge(site, url) or self.vetoed(url)):
            return verdict
        if url.flags & Flag.FROM_DUPLICATE and (pattern := site.traps.cuts(url.url)):
            is_exempt = any(exempt.search(url.url) for exempt in self._not_traps)
            return None if is_exempt else Verdict(Reason.TRAP, pattern)
        return None

    def judge(self, site: Site, link: Link) -> Verdict | None:
        is_exempt = link.kind != Kind.PAGE or link.flags & (Flag.SEED | Flag.ANY_SCOPE)
        if not is_exempt and not site.scope.contains(link.url):
            return self.rules.out_of_scope
        if link.kind == Kind.ASSET and not self.settings.assets:
            return Verdict(Reason.MEDIA, "an asset; --assets fetches these")
        return self.rules.judge(link.url, link.kind, link.depth, seed=bool(link.flags & Flag.SEED))

    def vetoed(self, link: Link) -> Verdict | None:
        is_exempt = link.flags & (Flag.SEED | Flag.SCORE_ONLY) or link.kind == Kind.SITEMAP
        return self.veto(link.url) if self.veto and not is_exempt else None
