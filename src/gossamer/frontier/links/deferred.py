"""A large site's links that can wait, and so are merged into the table in sorted batches.

A URL's key is a hash, so in a large table each new URL rewrites a page of the index. A link whose
URL would be far back in its queue is only appended to a log, in the bucket of its key's range.
Merging a whole bucket later puts many URLs on each page.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from gossamer.model.urls import Link

LARGE_SITE = 200_000  # known URLs
_BUCKET_BITS = 6
_SHARE_OF_KNOWN, _MOST_DEFERRED = 1 / 20, 1_000_000


class DeferredChange(NamedTuple):
    """What one checkpoint does to the log."""

    added: Mapping[int, list[Link]]  # by bucket
    merged: Mapping[int, int]  # for each bucket, the last id of those that can be deleted


class DeferredLinks:
    """Tracks the log of one site."""

    def __init__(self, stored: Mapping[int, int]) -> None:
        """`stored` has the number of links in each bucket."""
        self.total = sum(stored.values())
        self.is_wanted_whole = False  # a queue has run dry, so nothing may wait any longer
        self.hosts: set[str] | None = None if stored else set()  # that have such links, if known
        self.read_up_to: dict[int, int] = {}
        self._stored = dict(stored)
        self._added: dict[int, list[Link]] = defaultdict(list)
        self._merged: dict[int, int] = {}

    @property
    def has_changed(self) -> bool:
        return bool(self._added or self._merged)

    def has_room(self, known: int) -> bool:
        return not self.is_wanted_whole and self.total < 1.2 * _limit(known)

    def add(self, origin: str, link: Link) -> None:
        self._added[bucket_of(link.key)].append(link)
        self.total += 1
        if self.hosts is not None:
            self.hosts.add(origin)

    def note_dry_queue(self, origin: str) -> None:
        if self.total and (self.hosts is None or origin in self.hosts):
            self.is_wanted_whole = True

    def bucket_to_merge(self, known: int) -> int | None:
        if self._stored and (self.is_wanted_whole or self.total > _limit(known)):
            return max(self._stored, key=self._stored.__getitem__)
        return None

    def note_merged(self, bucket: int, last_id: int | None) -> None:
        self.total -= self._stored.pop(bucket)
        if last_id is not None:
            self.read_up_to[bucket] = self._merged[bucket] = last_id
        if not self.total:
            self.is_wanted_whole, self.hosts = False, set()

    def take_change(self) -> DeferredChange | None:
        if not self.has_changed:
            return None
        change = DeferredChange(self._added, self._merged)
        self._added, self._merged = defaultdict(list), {}
        return change

    def note_committed(self, change: DeferredChange) -> None:
        for bucket, links in change.added.items():
            self._stored[bucket] = self._stored.get(bucket, 0) + len(links)


def bucket_of(key: int) -> int:
    return key >> 64 - _BUCKET_BITS


def _limit(known: int) -> float:
    return min(known * _SHARE_OF_KNOWN, _MOST_DEFERRED)
