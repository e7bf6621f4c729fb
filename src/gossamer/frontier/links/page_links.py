"""Turns a page's hrefs into links, and passes on only those that can change something.

Most of a page's hrefs were on earlier pages too. Each site caches the key that an href led to, so
a repeated href costs a dictionary look-up.
"""

from collections.abc import Callable

from gossamer.frontier.links.router import Router
from gossamer.frontier.queues.scores import NOFOLLOW_SHARE, Focus, anchor_weight, path_weight
from gossamer.frontier.site import Site
from gossamer.model.urls import Flag, Link, Url
from gossamer.web.html.parse import ParsedHtml
from gossamer.web.urls.dropped_params import without_params
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.parts import directory_of, is_rooted, origin_of
from gossamer.web.urls.resolve import resolve
from gossamer.web.urls.routes import route_of

ScoreHook = Callable[[str, bytes, str, int], float]  # takes a URL, its anchor, source and depth

CACHED_HREFS = 300_000  # in one worker's memory
_DONE = 1 << 64  # cached in place of the key of a URL whose score no longer matters


class PageLinks:
    """Resolves and scores the links of a page, and gives the new ones to the router."""

    def __init__(self, router: Router, score_hook: ScoreHook | None = None) -> None:
        settings = router.frontier.settings
        self.links_found = 0
        self.score_hook = score_hook
        self.focus = Focus(settings.focus) if settings.focus else None
        self._router = router
        self._limits_depth = settings.max_depth is not None
        self._nofollow_flag = Flag.REL_NOFOLLOW * settings.lean
        self._dropped_params = settings.drop_param
        self._keeps_routes = settings.renders
        self._cached_hrefs = 0
        self._unsafe = router.frontier.url_filter.unsafe

    def follow(
        self,
        site: Site,
        page: Url,
        base: str,
        html: ParsedHtml,
        flags: int,
        *,
        is_revisit: bool = False,
    ) -> None:
        """Each link gets `flags`. On a revisit, known URLs get no score increment."""
        router, increments, focus = self._router, self._router.increments, self.focus
        if flags:
            flags = router.flags_for_links(site, page.url, flags)
        links, nofollow_hrefs, encoding = html.links, html.nofollow_hrefs, html.encoding
        urls, loaded, watched = site.urls, site.urls.loaded, increments.watched
        self.links_found += len(links)
        depth, share = page.depth + 1, page.link_score / (len(links) or 1)
        context = (depth * self._limits_depth, flags, encoding)
        relative = urls.href_keys.setdefault((directory_of(base), context), {})
        absolute = urls.href_keys.setdefault((origin_of(base), context), {})
        increment = 0.0 if is_revisit or flags & Flag.NOFOLLOW else share
        may_change_known = self._limits_depth or site.traps.exhausted
        only_adds_score = not (flags or focus or may_change_known)
        for href, anchor in links.items():
            key = relative.get(href) or absolute.get(href)
            if key is _DONE:
                continue
            if key is not None and not (focus and focus.matches("", anchor)):
                if (url := loaded.get(key)) is not None:
                    url.link_score += (
                        increment * NOFOLLOW_SHARE if href in nofollow_hrefs else increment
                    )
                    if url.link_score > url.requeue_above:
                        increments.requeue(site, url)
                    if url.flags & Flag.FROM_DUPLICATE and url.active and not flags:
                        url.flags &= ~Flag.FROM_DUPLICATE
                        router.frontier.journal.save_url(site, url)
                elif key not in watched:
                    if urls.seen_all and not focus:
                        (relative if href in relative else absolute)[href] = _DONE
                elif href not in nofollow_hrefs:
                    increments.add_to_watched(key, increment)
                continue
            # An empty href is a link within the page.
            if (not href and base == page.url) or (target := resolve(base, href, encoding)) is None:
                continue
            if self._dropped_params:
                target = without_params(target, self._dropped_params)
            if self._keeps_routes and "#" in href:
                target += route_of(href)
            key = key_of(target)
            if (rooted := is_rooted(href)) is not None:
                (absolute if rooted else relative)[href] = key
                self._cached_hrefs += 1
            passes_rank = href not in nofollow_hrefs
            if only_adds_score and key in watched and key not in loaded and passes_rank:
                router.note_site_link(site, router.sites.site_of_url(target))
                increments.add_to_watched(key, share)
            elif (
                key not in urls.seen
                or key in loaded
                or key in watched
                or (may_change_known and router.seen.may_change_known(site, target, depth, flags))
            ):
                weight = path_weight(target) * anchor_weight(anchor)
                if self.score_hook:
                    weight *= self.score_hook(target, anchor, page.url, depth)
                if self._unsafe:
                    self._unsafe.note_anchor(key, anchor)
                link = Link(
                    url=target,
                    key=key,
                    flags=flags | Flag.FOCUSED
                    if focus and focus.matches(target, anchor)
                    else flags,
                    depth=depth,
                    parent_site=site.id,
                    parent=page.key,
                    link_score=share if passes_rank else share * NOFOLLOW_SHARE,
                    weight=weight,
                    referer=page.url,
                )
                if not passes_rank:
                    link.flags |= self._nofollow_flag
                router.route(site, link, passes_rank=passes_rank)
        self._limit_cache()

    def _limit_cache(self) -> None:
        self._cached_hrefs += 2  # for the two dictionaries that a page may add
        if self._cached_hrefs > CACHED_HREFS:
            self._cached_hrefs = 0
            for site in self._router.frontier.sites.values():
                site.urls.href_keys = {}
