"""Where a link goes: into a queue, to another site's inbox, or among the refusals.

Only news gets past here. A link that is already known costs a dictionary lookup.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.links.increments import Credit
from gossamer.frontier.queues.host import Host, HostState
from gossamer.frontier.queues.scores import NOFOLLOW_SHARE, Focus, anchor_weight, path_weight
from gossamer.frontier.site import Site
from gossamer.model.reasons import Reason, Verdict
from gossamer.model.urls import Flag, Kind, Link, Refusal, State, Url
from gossamer.web.html.parse import ParsedHtml
from gossamer.web.rules import limits
from gossamer.web.rules.scope import Root
from gossamer.web.urls.keys import hash64, key_of
from gossamer.web.urls.parts import directory_of, is_rooted, origin_of
from gossamer.web.urls.resolve import resolve
from gossamer.web.urls.sites import Sites, site_id

SEEN_KEYS = 600_000  # these three bound one worker's caches
CACHED_HREFS = 300_000
RECENT_LINKS = 200_000
_SETTLED = 1 << 64  # in place of the key of a URL that has no more use for cash
_REMEMBERED_VOTES = 500
_NOFOLLOW = Verdict(Reason.NOFOLLOW, "the page that links to it says nofollow")
_TOO_MANY_HOPS = Verdict(Reason.LIMIT, f"past {limits.REDIRECTS} redirects in a row")
_TOO_MANY_HOSTS = Verdict(Reason.LIMIT, f"its site has over {limits.HOSTS_PER_SITE:,} hosts")


def signature(url: str, cookies: str) -> int:
    """Short, so that it gives no secret cookie away."""
    return hash64(f"{url} {cookies}".encode()) & 0xFFFFFF


class Router:
    def __init__(self, frontier: Frontier, sites: Sites) -> None:
        self.sites = sites
        self.unsure: set[Site] = set()
        self.links = self.links_sent = 0
        self.cookies_for: Callable[[Site, str], str] = lambda site, url: ""
        self.weigh: Callable[[str, bytes, str, int], float] | None = None  # a plugin's
        self.frontier = frontier
        self._limits_depth = frontier.settings.max_depth is not None
        self.credit = Credit(frontier)
        self.focus = Focus(frontier.settings.focus) if frontier.settings.focus else None
        self._refused: set[int] = set()
        self._seen_keys = self._cached_hrefs = 0

    def follow(
        self,
        site: Site,
        page: Url,
        base: str,
        outline: ParsedHtml,
        flags: int,
        *,
        again: bool = False,
    ) -> None:
        """Takes in a page's links. `flags` says what they inherit. A page pays a link only once."""
        links, nofollow_hrefs, encoding = outline.links, outline.nofollow_hrefs, outline.encoding
        self.links += len(links)
        depth, share = page.depth + 1, page.link_score / (len(links) or 1)
        context = (depth * self._limits_depth, flags & Flag.NOFOLLOW, encoding)
        relative = site.hrefs.setdefault((directory_of(base), context), {})
        absolute = site.hrefs.setdefault((origin_of(base), context), {})
        live, debts, focus, vouches = site.live, self.credit.debts, self.focus, not flags
        paid = 0.0 if again or flags & Flag.NOFOLLOW else share
        is_plain = not (flags or focus or self._limits_depth)  # so a link can only add cash
        for href, anchor in links.items():
            key = relative.get(href) or absolute.get(href)
            if key is _SETTLED:
                continue
            if key is not None and not (focus and focus.matches("", anchor)):
                if (url := live.get(key)) is not None:
                    url.link_score += paid * NOFOLLOW_SHARE if href in nofollow_hrefs else paid
                    if url.link_score > url.bar:
                        self.credit.move_up(site, url)
                    if url.flags & Flag.FROM_DUPLICATE and vouches:
                        url.flags &= ~Flag.FROM_DUPLICATE
                        self.frontier.changed(site, url)
                elif key not in debts:
                    if site.complete and not focus:
                        (relative if href in relative else absolute)[href] = _SETTLED
                elif href not in nofollow_hrefs:
                    self.credit.owe(key, paid)
                continue
            # An empty href is a link within the page.
            if (not href and base == page.url) or (target := resolve(base, href, encoding)) is None:
                continue
            key = key_of(target)
            if (rooted := is_rooted(href)) is not None:
                (absolute if rooted else relative)[href] = key
                self._cached_hrefs += 1
            if is_plain and key in debts and key not in live and href not in nofollow_hrefs:
                self._vote(site, self.sites.site_of_url(target))
                self.credit.owe(key, share)
            elif key not in site.seen or key in live or key in debts:
                endorsed = href not in nofollow_hrefs
                link_score = share if endorsed else share * NOFOLLOW_SHARE
                weight = path_weight(target) * anchor_weight(anchor)
                if self.weigh:
                    weight *= self.weigh(target, anchor, page.url, depth)
                own = flags | Flag.FOCUSED if focus and focus.matches(target, anchor) else flags
                link = Link(
                    target, key, Kind.PAGE, own, depth, site.id, page.key, link_score, weight
                )
                self.route(site, link, votes=endorsed)
        self._cached_hrefs += 2
        if self._cached_hrefs > CACHED_HREFS:
            self._cached_hrefs = 0
            for held in self.frontier.sites.values():
                held.hrefs = {}

    def route(self, source: Site, link: Link, *, votes: bool = True) -> None:
        frontier = self.frontier
        frontier.journal.links += 1
        name = self.sites.site_of_url(link.url)
        site = frontier.sites.get(name)
        if site is not source and votes and not link.flags & Flag.NOFOLLOW:
            self._vote(source, name)
        if link.flags & Flag.NOFOLLOW:
            verdict: Verdict | None = _NOFOLLOW
        elif link.hops > limits.REDIRECTS:
            verdict = _TOO_MANY_HOPS
        elif site is not None and not site.leaving:
            self.site_load(site, link, source)
            return
        else:
            is_seed = bool(link.flags & Flag.SEED)
            verdict = frontier.rules.judge(link.url, link.kind, link.depth, seed=is_seed)
            if frontier.veto and not verdict and frontier.settings.scope == "web":
                verdict = frontier.vetoed(link)  # so that a refused site never joins the crawl
        if verdict:
            self._refuse(source, site_id(name), link, verdict)
        else:
            self._forward(source, name, link)

    def refuse(self, source: Site, link: Link, verdict: Verdict) -> None:
        self._refuse(source, site_id(self.sites.site_of_url(link.url)), link, verdict)

    def site_load(self, site: Site, link: Link, source: Site | None = None) -> None:
        """Takes in a link to a site that this worker holds."""
        if link.flags & Flag.SEED and not link.hops:
            self.add_root(site, link.url)
        url = site.live.get(link.key)
        is_judged = link.flags & Flag.SCORE_ONLY or (url is not None and url.vetted)
        if not is_judged and (verdict := self.frontier.judge(site, link)):
            if link.key not in site.seen:
                self._refuse(source or site, site.id, link, verdict)
        elif url is not None:
            self._meet(site, url, link)
        elif link.key not in site.seen and site.complete:
            self._add(site, link)
        elif link.key not in site.seen or link.flags & (
            Flag.UPDATES_KNOWN | Flag.SCORE_ONLY | Flag.FOCUSED
        ):
            site.unsure.append(link)
            self.unsure.add(site)
            self.frontier.journal.touched.add(site)
        else:
            self.credit.owe(link.key, link.link_score)

    def settle_unsure(self, site: Site, links: Iterable[Link], stored: Mapping[int, Url]) -> None:
        """`stored` is what the table has of these links."""
        for link in links:
            if (url := site.live.get(link.key) or stored.get(link.key)) is None:
                self._add(site, link)
            else:
                self._see(site, link.key)
                self._meet(site, url, link)
        self.frontier.journal.touched.add(site)

    def add_root(self, site: Site, url: str) -> bool:
        """Returns whether the scope grew."""
        root = Root.of(url)
        is_new = not site.scope.has(root)
        grew = site.scope.add(root)
        if is_new:
            site.new_roots.append(root)
            self.frontier.journal.touched.add(site)
        return grew

    def count_seen(self, number: int) -> None:
        self._seen_keys += number
        if self._seen_keys <= SEEN_KEYS:
            return
        sites = sorted(self.frontier.sites.values(), key=lambda site: len(site.seen))
        self._seen_keys = sum(len(site.seen) for site in sites)
        while self._seen_keys > SEEN_KEYS // 2:
            largest = sites.pop()
            self._seen_keys -= len(largest.seen)
            largest.seen, largest.complete = set(), False

    def _vote(self, source: Site, name: str) -> None:
        if name not in source.voted_for:
            if name == source.name:
                return
            self.frontier.journal.site_links.add((source.id, site_id(name)))
            if len(source.voted_for) >= _REMEMBERED_VOTES:
                source.voted_for = Counter(dict(source.voted_for.most_common(20)))
        source.voted_for[name] += 1

    def _see(self, site: Site, key: int) -> None:
        site.seen.add(key)
        self.count_seen(1)

    def _host_for(self, site: Site, link: Link) -> Host | None:
        origin = origin_of(link.url)
        if (host := site.hosts.get(origin)) is None:
            if len(site.hosts) >= limits.HOSTS_PER_SITE:
                return None
            state = HostState(len(site.hosts), origin, delay=site.delay)
            self.frontier.update_host(host := self.frontier.add_host(site, state), state)
        if link.flags & Flag.TRUSTED and not host.state.trusted:
            self.frontier.update_host(host, host.state._replace(trusted=True))
            host.address_expires = 0.0  # so that it is vetted again
        return host

    def _add(self, site: Site, link: Link) -> None:
        if link.flags & Flag.SCORE_ONLY:
            return
        if self.frontier.veto and (verdict := self.frontier.vetoed(link)):
            self._refuse(site, site.id, link, verdict)
            return
        if (host := self._host_for(site, link)) is None:
            self._refuse(site, site.id, link, _TOO_MANY_HOSTS)
            return
        url = Url.of(link)
        url.origin, url.vetted = host.origin, True
        site.gained.waiting += 1
        if link.flags & Flag.IN_SITEMAP:
            site.note_listed()
        self._see(site, link.key)
        self.frontier.changed(site, url)
        self.frontier.enqueue(host, url)

    def _meet(self, site: Site, url: Url, link: Link) -> None:
        """A link to a URL that is already known."""
        frontier = self.frontier
        self.credit.pay(site, url, link.link_score)
        if link.flags & Flag.SCORE_ONLY:
            return
        if link.modified and link.modified != url.modified:
            self._note_lastmod(site, url, link.modified)
        flags = url.flags | link.flags & (Flag.SEED | Flag.TRUSTED | Flag.IN_SITEMAP | Flag.FOCUSED)
        if not link.flags & Flag.FROM_DUPLICATE:
            flags &= ~Flag.FROM_DUPLICATE
        is_news = flags != url.flags or link.depth < url.depth
        is_redirect = url.status is not None and 300 <= url.status < 400
        again = is_news and (url.state == State.REFUSED or (is_redirect and link.flags & Flag.SEED))
        if link.flags & Flag.REDIRECT and is_redirect and url.version and not url.active:
            again = again or url.version.asked != signature(
                link.url, self.cookies_for(site, link.url)
            )
        if not (is_news or again):
            return
        url.flags, url.depth = flags, min(url.depth, link.depth)
        host = self._host_for(site, link)
        assert host is not None
        frontier.changed(site, url)
        if again and not url.active:
            url.url, url.hops, url.attempts = link.url, link.hops, 0
            url.flags |= link.flags & Flag.REDIRECT
            frontier.settle(site, url, State.WAITING)
        elif link.flags & Flag.SEED and url.state == State.FETCHED:
            self.add_root(site, url.url)
        if url.state == State.WAITING and (url.queued is not None or not url.active):
            frontier.enqueue(host, url)

    def _note_lastmod(self, site: Site, url: Url, modified: float) -> None:
        url.modified = modified
        if (
            url.due
            and url.version
            and url.state != State.WAITING
            and modified > url.version.checked
        ):
            url.due = min(url.due, url.version.checked + self.frontier.settings.revisit_min)
        self.frontier.changed(site, url)

    def _forward(self, source: Site, name: str, link: Link) -> None:
        debt = self.credit.debts.get(link.key)
        is_nearer = debt is None or (self._limits_depth and link.depth < debt.depth)
        if is_nearer or link.flags & (Flag.UPDATES_KNOWN | Flag.FOCUSED) or link.kind != Kind.PAGE:
            self.credit.open(name, link)
            self.links_sent += 1
            link.flags &= ~Flag.FROM_DUPLICATE
            self.frontier.journal.outgoing[name].append(link)
            self.frontier.journal.touched.add(source)
        else:
            self.credit.owe(link.key, link.link_score)

    def _refuse(self, source: Site, target: int, link: Link, verdict: Verdict) -> None:
        """The bound is on the site that links, which is the one that could flood the table."""
        identity = hash((link.key, verdict.reason))
        refused = source.stored.refused_links + source.gained.refused_links
        if identity not in self._refused and refused < limits.REFUSALS_PER_SITE:
            if len(self._refused) > RECENT_LINKS:
                self._refused = set()
            self._refused.add(identity)
            source.gained.refused_links += 1
            link.url = link.url[: limits.URL_LENGTH + 1]
            self.frontier.journal.refusals.append(Refusal(target, link, verdict))
            self.frontier.journal.touched.add(source)
