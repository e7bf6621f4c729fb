"""What the dashboard shows."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Generic, TypeVar

import msgspec

from gossamer.api.advice import in_words
from gossamer.api.handle import Crawl
from gossamer.api.history import Visit
from gossamer.errors import GossamerError
from gossamer.table.crawl import time_series
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.queries.cluster import Cluster, cluster
from gossamer.table.queries.status import Status, status
from gossamer.table.queries.why import Why

Value = TypeVar("Value")

_SHOWN_VISITS, _SHOWN_DIFF, _SHOWN_TEXT = 50, 100_000, 600


class Overview(msgspec.Struct):
    """The state of the whole crawl, for the dashboard's main page and for the metrics."""

    name: str
    status: Status
    advice: list[str]  # that of the status, in words
    cluster: Cluster
    timeline: time_series.Timeline
    totals: dict[int, tuple[int, int]]


class Inspection(msgspec.Struct):
    """What the dashboard shows about one URL."""

    why: Why
    history: list[Visit] = []
    title: str = ""
    text: str = ""
    diff: str = ""


def overview(storage: CrawlStorage) -> Overview | None:
    if not storage.holds_a_crawl():
        return None
    with closing(storage.open_table()) as db, db.reachable_shards():
        state = status(db, storage)
        line = time_series.timeline(db, time.time() if state.running else None)
        return Overview(
            name=storage.label,
            status=state,
            advice=list(map(in_words, state.advice)),
            cluster=cluster(db),
            timeline=line,
            totals=time_series.totals(db),
        )


def inspect(crawl: Crawl, url: str) -> Inspection:
    found = Inspection(crawl.why(url))
    with suppress(GossamerError):
        found.history = crawl.history(url)[-_SHOWN_VISITS:]
        page = crawl.get(url)
        found.title, found.text = page.title[:_SHOWN_TEXT], page.text[:_SHOWN_TEXT]
        found.diff = crawl.diff(url)[:_SHOWN_DIFF]
    return found


class Cached(Generic[Value]):
    """Caches a costly value, so that reading it takes at most 10% of the time."""

    def __init__(self, read: Callable[[], Value]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._good_until = 0.0

    def __call__(self) -> Value:
        with self._lock:
            if (began := time.monotonic()) >= self._good_until:
                self._value = self._read()
                self._good_until = began + 10 * (time.monotonic() - began)
            return self._value
