"""The part of one host's queue that is in memory."""

from collections import deque
from heapq import heapify, heappop, heappush
from itertools import count, islice

from gossamer.model.urls import Url

_REQUEUE_FACTOR, _FAR_BACK = 1.5, 4
_arrivals = count()


class UrlQueue:
    """A host's best waiting URLs by score, and its fetched URLs that are due for a revisit.

    New URLs and revisits are served alternately.
    """

    __slots__ = (
        "_heap",
        "has_better_in_table",
        "has_more_in_table",
        "length",
        "loaded_urls",
        "revisit_next",
        "revisits",
        "table_score",
    )

    def __init__(self) -> None:
        self.length = 0  # of the waiting URLs
        self.loaded_urls = 0  # the host's URLs that are in memory, queued or not
        self.has_more_in_table = False
        self.has_better_in_table = False  # some of those are not demoted
        self.table_score = 0.0  # about that of the best URL that waits only in the table
        self.revisits: deque[Url] | tuple[()] = ()
        self.revisit_next = False
        self._heap: list[tuple[float, int, Url]] = []

    def push(self, url: Url, score: float) -> None:
        """Adds a URL, or moves a queued one. Its old entry stays in the heap, and is skipped."""
        self.length += url.queued is None
        url.queued, url.active, url.requeue_above = score, True, url.link_score * _REQUEUE_FACTOR
        heappush(self._heap, (-score, next(_arrivals), url))
        if len(self._heap) > 3 * self.length + 100:
            self._heap = [entry for entry in self._heap if entry[2].queued == -entry[0]]
            heapify(self._heap)

    def is_far_back(self, score: float) -> bool:
        return self.has_more_in_table and 0 <= score < self.table_score / _FAR_BACK

    def add_revisit(self, url: Url) -> None:
        self.revisits = self.revisits or deque()
        self.revisits.append(url)
        url.active, url.attempts = True, 0

    def peek(self) -> Url | None:
        heap = self._heap
        while heap and heap[0][2].queued != -heap[0][0]:
            heappop(heap)
        if self.revisits and (self.revisit_next or not heap):
            return self.revisits[0]
        return heap[0][2] if heap else None

    def remove(self, url: Url) -> None:
        self.revisit_next = url.queued is not None
        if url.queued is None and self.revisits:
            self.revisits.popleft()
        else:
            url.queued, url.requeue_above = None, float("inf")
            self.length -= 1

    def first(self, size: int) -> list[Url]:
        """The next URL, and about `size` that come soon after it."""
        queued = (url for rank, _, url in self._heap[:size] if url.queued == -rank)
        return [*filter(None, [self.peek()]), *queued, *islice(self.revisits, size)]

    def sample(self, size: int) -> list[Url]:
        """About `size` queued URLs, from all parts of the queue."""
        entries = self._heap[:: len(self._heap) // size + 1]
        return [url for rank, _, url in entries if url.queued == -rank]

    def tail(self, start: int) -> list[Url]:
        """The queued URLs that come after the best `start`."""
        current = {id(url): url for rank, _, url in sorted(self._heap) if url.queued == -rank}
        return list(current.values())[start:]

    def clear(self) -> None:
        self._heap, self.length, self.revisits = [], 0, ()
