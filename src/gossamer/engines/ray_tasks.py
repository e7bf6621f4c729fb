"""Runs map tasks on Ray, each on the free node that is nearest to a copy of its segment."""

import time
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from gossamer.engines import ray_nodes
from gossamer.engines.ray_nodes import ray
from gossamer.fetch.body import Body
from gossamer.jobs.attempt import Attempt, Outcome, run_attempt
from gossamer.jobs.locality import Distance, SegmentCopies, nearest_pair
from gossamer.jobs.runner import TaskEngine
from gossamer.storage.copies import Copies
from gossamer.table import meta
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.history import captures
from gossamer.table.tasks import Task

_COPY_TIMEOUT_SECONDS = 3.0


class _Placed(NamedTuple):
    """Where a running attempt was placed, and how far that is from its segment."""

    node: str
    segment: int
    distance: Distance


def _copy_on(node: str, name: str) -> bytes | None:
    return Copies(Path(ray_nodes.copies_folder(node))).read(name, 0, -1)


def _attempt_on(
    node: str, attempt: Attempt, credentials: dict[str, str], rack_copy: tuple[str, str, int] | None
) -> Outcome:
    """Runs an attempt on a node, after fetching its segment from the same rack if possible.

    `rack_copy` has the node that holds the copy, the segment's name, and our size limit for copies.
    """
    ray_nodes.adopt_credentials(credentials)
    folder = ray_nodes.copies_folder(node)
    if rack_copy:
        holder, name, limit = rack_copy
        read_copy = ray.remote(_copy_on).options(
            num_cpus=0, max_retries=0, label_selector={"ray.io/node-id": holder}
        )
        with suppress(ray.exceptions.RayError):
            if data := ray.get(read_copy.remote(holder, name), timeout=_COPY_TIMEOUT_SECONDS):
                Copies(Path(folder)).keep(name, [Body(data)], limit)
    return run_attempt(replace(attempt, copies=folder))


class RayPool(TaskEngine):
    """A TaskEngine that runs attempts as Ray tasks, and tracks which nodes have each segment."""

    def __init__(self, storage: CrawlStorage, most: int | None) -> None:
        self._is_ours, self._most = ray_nodes.connect(), most
        with closing(storage.open_table()) as db:
            self._limit = meta.settings(db).local_copies
            self._names = {segment.id: segment.name for segment in captures.segments(db)}
            self._segments = {
                n: SegmentCopies({node}, rack) for n, node, rack in captures.writers(db)
            }
        self._running: dict[Any, _Placed] = {}
        self._bytes: Counter[str] = Counter()
        self._remote = ray.remote(_attempt_on)
        self._refresh_nodes()

    def choose(self, waiting: Sequence[Task]) -> Task:
        return waiting[self._nearest(waiting)[0]]

    def start(self, attempt: Attempt, task: Task) -> Hashable:
        _, node, distance = self._nearest([task])
        segment, rack_copy = task.segment or 0, None
        if distance == Distance.RACK:
            holders = self._segments[segment].nodes & self._nodes.keys()
            holder = next(
                (n for n in holders if self._nodes[n].rack == self._nodes[node].rack), None
            )
            rack_copy = (holder, self._names[segment], self._limit) if holder else None
        options = self._remote.options(
            num_cpus=1, max_retries=0, label_selector=self._nodes[node].selector
        )
        call: Hashable = options.remote(node, attempt, ray_nodes.credentials(), rack_copy)
        self._running[call] = _Placed(node, segment, distance)
        return call

    def wait(self, seconds: float) -> dict[Hashable, Outcome | None]:
        ended: dict[Hashable, Outcome | None] = {}
        if not self._running:
            time.sleep(seconds)
        elif ray.wait(list(self._running), timeout=seconds)[0]:
            for call in ray.wait(list(self._running), num_returns=len(self._running), timeout=0)[0]:
                ended[call] = self._outcome(call, self._running.pop(call))
        self._refresh_nodes()
        # Ray would wait for ever to run a task that is assigned to a dead node.
        for call in [
            call for call, placed in self._running.items() if placed.node not in self._nodes
        ]:
            self.cancel(call)
            ended[call] = None
        return ended

    def cancel(self, handle: Any) -> None:
        del self._running[handle]
        ray.cancel(handle, force=True)

    def close(self) -> None:
        for call in list(self._running):
            self.cancel(call)
        if self._is_ours:
            ray.shutdown()

    def report(self) -> dict[str, int]:
        return {source: self._bytes[source] for source in ("node", "rack", "archive")}

    def _outcome(self, call: Any, placed: _Placed) -> Outcome | None:
        try:
            outcome: Outcome = ray.get(call)
        except ray.exceptions.RayTaskError as error:
            return Outcome(f"a task failed on Ray: {error.cause!r}")
        except ray.exceptions.RayError:
            return None
        self._bytes["rack" if placed.distance == Distance.RACK else "node"] += outcome.from_copies
        self._bytes["archive"] += outcome.from_archive
        if where := self._segments.get(placed.segment):
            if outcome.from_copies:
                where.nodes.add(placed.node)
            elif outcome.from_archive:
                where.nodes.discard(placed.node)
        return outcome

    def _refresh_nodes(self) -> None:
        self._nodes = {node.id: node for node in ray_nodes.live_nodes()}
        cpus = sum(node.cpus for node in self._nodes.values())
        self.slots = min(cpus, self._most or cpus)

    def _nearest(self, waiting: Sequence[Task]) -> tuple[int, str, Distance]:
        used = Counter(placed.node for placed in self._running.values())
        free = {n.id: n.rack for n in self._nodes.values() if used[n.id] < n.cpus}
        unknown = SegmentCopies(set(), "")
        return nearest_pair(
            [self._segments.get(task.segment or 0, unknown) for task in waiting], free
        )
