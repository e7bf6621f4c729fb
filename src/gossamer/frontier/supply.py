"""What the frontier does with the rows that the table gives for each of its needs."""

from collections.abc import Collection, Sequence

from gossamer.frontier import needs
from gossamer.frontier.links.router import Router
from gossamer.frontier.politeness import resuming
from gossamer.frontier.state import FrontierState
from gossamer.model.reasons import Reason
from gossamer.model.urls import Flag, State, Url


def supply(
    router: Router, need: needs.Need, rows: Sequence[Url], *, has_more: bool = False
) -> list[Url]:
    """Returns the pages that the caller must now reparse."""
    frontier, site = router.frontier, need.site
    match need:
        case needs.Lookups():
            router.seen.resolve(site, need.messages, {row.key: row for row in rows})
        case needs.Refill():
            frontier.refill(need.host, rows, has_more=has_more)
            frontier.needs.discard(need)
        case needs.Revisits():
            for url in rows:
                if url.key not in site.urls.loaded:
                    site.urls.load(url)
                    need.host.queue.add_revisit(url)
                    site.hosts.note_queued(need.host)
            frontier.schedule(need.host)
        case needs.SkippedUrls():
            _requeue_skipped(frontier, need, rows, has_more)
        case needs.UnrenderedPages():
            _review_unrendered(frontier, need, rows, has_more)
        case needs.PagesToReparse():
            return _take_flagged(frontier, need, rows, has_more)
    return []


def revisits_needed(frontier: FrontierState, site_names: Collection[str]) -> list[needs.Revisits]:
    """Also tries again those parked hosts of these sites whose time has come."""
    if frontier.settings.forever:  # only a site's own row says when it has revisits
        site_names = {*site_names, *(name for name, s in frontier.sites.items() if s.partition)}
    needed = []
    for name in site_names:
        if (site := frontier.sites.get(name)) and not site.is_stopping:
            for host in site.hosts:
                if host.state.parked and host.state.not_before <= frontier.wall_clock():
                    resuming.unpark(frontier, host)
            needed += [needs.Revisits(site, h) for h in site.hosts if h.has_room_for_revisits]
    return needed


def _requeue_skipped(
    frontier: FrontierState, need: needs.SkippedUrls, rows: Sequence[Url], has_more: bool
) -> None:
    site, loaded, patterns = need.site, need.site.urls.loaded, need.site.learner.table
    for url in (*loaded.values(), *(row for row in rows if row.key not in loaded)):
        if (url.reason, url.detail) == (Reason.LEAN, need.rule):
            url.flags &= ~Flag.DEMOTED
            frontier.requeue(site.hosts.of(url), url)
    if has_more:
        patterns.to_requeue[need.rule] = rows[-1].key
    elif need.rule in patterns.to_requeue:
        patterns.note_requeued(need.rule)


def _review_unrendered(
    frontier: FrontierState, need: needs.UnrenderedPages, rows: Sequence[Url], has_more: bool
) -> None:
    loaded, rendering = need.site.urls.loaded, need.site.rendering
    if not rendering or rendering.to_review[need.pattern] != need.after:
        return  # another gain has started the review anew
    in_memory = list(loaded.values()) if need.after is None else []
    for url in (*in_memory, *(loaded.get(row.key, row) for row in rows)):
        if url.flags & Flag.RENDER_SKIPPED and rendering.has_pattern(url.url, need.pattern):
            frontier.request_reparse(need.site, url)
    if has_more:
        rendering.to_review[need.pattern] = rows[-1].key
    else:
        del rendering.to_review[need.pattern]


def _take_flagged(
    frontier: FrontierState, need: needs.PagesToReparse, rows: Sequence[Url], has_more: bool
) -> list[Url]:
    site, cursor, pages = need.site, need.site.reparse, []
    cursor.has_more = has_more
    for row in rows:
        cursor.after, url = row.key, site.urls.loaded.get(row.key, row)
        is_ready = url.state != State.WAITING and cursor.is_committed(url.key)
        if url.flags & Flag.REPARSE and is_ready and not url.active and site.owns(url):
            site.urls.load(url)
            url.active = True
            cursor.loaded += 1
            pages.append(url)
    if not (has_more and need.next_part()):
        frontier.needs.discard(need)
    return pages
