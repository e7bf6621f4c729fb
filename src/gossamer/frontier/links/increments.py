"""Score increments for URLs that are already known."""

import msgspec

from gossamer.frontier.links import deferred
from gossamer.frontier.site import Site
from gossamer.frontier.state import FrontierState
from gossamer.model.messages import ScoreIncrement
from gossamer.model.urls import Link, State, Url

_SMALL_RISE = 1.5


class ScoreSum(msgspec.Struct, gc=False):
    """The increments for a URL that waits only in the table, or belongs to another worker."""

    site: str  # or partition
    known_score: float  # the link score that it has at least
    depth: int
    unsent: float = 0.0


class ScoreIncrements:
    """Adds OPIC score increments to known URLs.

    A URL is requeued or written only when the increment is large enough to change its place.
    """

    def __init__(self, frontier: FrontierState) -> None:
        self.sums: dict[int, ScoreSum] = {}
        self._frontier = frontier

    def start_sum(self, site: str, link: Link) -> None:
        """Starts to collect increments for a URL that is not in memory."""
        if len(self.sums) > self._frontier.memory.score_sums:
            self.sums.clear()
        self.sums[link.key] = ScoreSum(site, link.link_score, link.depth)

    def add_to_sum(self, key: int, increment: float) -> None:
        """Sends the sum when it would double the URL's score, so each URL costs few writes."""
        if (url := self.sums.get(key)) is not None:
            url.unsent += increment
            if url.unsent > url.known_score:
                update = ScoreIncrement(key, url.unsent)
                self._frontier.journal.send_to_inbox(url.site, update)
                url.known_score, url.unsent = url.known_score + url.unsent, 0.0

    def add(self, site: Site, url: Url, increment: float) -> None:
        if url.state != State.WAITING:
            self.sums.pop(url.key, None)
            return
        if not url.active and self._can_wait(site, url, increment):
            return
        url.link_score += increment
        if url.link_score > url.requeue_above or not url.active:
            self.requeue(site, url)

    def _can_wait(self, site: Site, url: Url, increment: float) -> bool:
        """In a large site, a write is not worth it for a small rise, or far back in the queue."""
        if site.counters.known < deferred.LARGE_SITE or url.flags or not url.link_score:
            return False
        queue, score = site.hosts.of(url).queue, self._frontier.score(url)
        rise = 1 + increment / url.link_score
        if score <= 0 or not (rise < _SMALL_RISE or queue.is_far_back(score * rise)):
            return False
        self.start_sum(site.lease_name, url)
        total = self.sums[url.key]
        total.known_score *= max(queue.table_score / score / 2, 1)
        total.unsent = increment
        return True

    def requeue(self, site: Site, url: Url) -> None:
        if url.state == State.WAITING and (url.queued is not None or not url.active):
            self._frontier.journal.save_url(site, url)
            self._frontier.enqueue(site.hosts.of(url), url)
