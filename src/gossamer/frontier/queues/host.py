"""One host of a site: its robots.txt, its address and the head of its queue."""

from collections import deque
from heapq import heapify, heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from gossamer.frontier.politeness.limiters import HostLimiter, HostQueue
from gossamer.model.reasons import Verdict
from gossamer.model.urls import Url
from gossamer.placement.loads import head_start_for_priority
from gossamer.web.rules.robots import Robots
from gossamer.web.urls.addresses import is_private

if TYPE_CHECKING:
    from gossamer.frontier.site import Site

ROBOTS_LIFETIME = 86400.0
_MOVES_UP_AT = 1.5
_arrivals = count()


class HostState(NamedTuple):
    """What is stored of a host."""

    number: int  # stands for the origin in its URLs' rows
    origin: str
    trusted: bool = False
    robots: bytes | None = None
    robots_at: float = 0.0
    delay: float = 0.0
    not_before: float = 0.0
    parked: Verdict | None = None


class Host(HostQueue):
    """`spilled` means that the table may hold waiting URLs which are not in the queue."""

    def __init__(self, site: "Site", state: HostState, pace: HostLimiter) -> None:
        super().__init__(pace)
        self.site, self.lead = site, head_start_for_priority(site.priority)
        self.state = state
        self.origin = state.origin
        self.robots: Robots | None = None
        self.attempts = 0  # at its address and robots.txt
        self.failing: set[int] = set()  # the URLs that have failed since its last good answer
        self.preparing = False  # its address or its robots.txt is being fetched
        self.address = ""  # also while it is left to a proxy
        self.addresses: tuple[str, ...] = ()
        self.address_expires = 0.0
        self.address_is_unused = False
        self.unreachable: set[str] = set()
        self.barred: Verdict | None = None  # refuses all its URLs
        self.spilled = False
        self.queued = 0
        self.live = 0
        self.rechecks: deque[Url] | tuple[()] = ()  # fetched URLs that are due again
        self.recheck_turn = False  # they and new URLs take turns
        self._heap: list[tuple[float, int, Url]] = []

    @property
    def is_private(self) -> bool:
        return bool(self.address) and is_private(self.address)

    def needs_address(self, now: float) -> bool:
        """However short its TTL, an answer lasts until the gates have let one request out."""
        is_unused, self.address_is_unused = self.address_is_unused, False
        return self.address_expires <= now and not is_unused

    def needs_robots(self, wall_time: float) -> bool:
        return self.robots is None or wall_time - self.state.robots_at > ROBOTS_LIFETIME

    def push(self, url: Url, score: float) -> None:
        """Also moves a queued URL. Its old entry stays behind, and is skipped."""
        self.queued += url.queued is None
        url.queued, url.active, url.bar = score, True, url.link_score * _MOVES_UP_AT
        heappush(self._heap, (-score, next(_arrivals), url))
        if len(self._heap) > 3 * self.queued + 100:
            self._heap = [entry for entry in self._heap if entry[2].queued == -entry[0]]
            heapify(self._heap)

    def peek(self) -> Url | None:
        heap = self._heap
        while heap and heap[0][2].queued != -heap[0][0]:
            heappop(heap)
        if self.rechecks and (self.recheck_turn or not heap):
            return self.rechecks[0]
        return heap[0][2] if heap else None

    def add_recheck(self, url: Url) -> None:
        self.rechecks = self.rechecks or deque()
        self.rechecks.append(url)
        url.active, url.attempts = True, 0

    def take(self, url: Url) -> None:
        self.recheck_turn = url.queued is not None
        if url.queued is None and self.rechecks:
            self.rechecks.popleft()
        else:
            url.queued, url.bar = None, float("inf")
            self.queued -= 1

    def forget(self) -> None:
        self._heap, self.queued, self.rechecks, self.robots = [], 0, (), None

    def beyond(self, keep: int) -> list[Url]:
        """The queued URLs after the best `keep`."""
        current = {id(url): url for rank, _, url in sorted(self._heap) if url.queued == -rank}
        return list(current.values())[keep:]
