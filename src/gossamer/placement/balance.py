"""Plans site moves that even out workers' load coefficients, damped as in Baidu's Tera."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from heapq import heapify, heappop, heappush

from gossamer.placement.loads import Move, SiteLoad, WorkerLoad

TOLERANCE = 1.12
RESTING_SECONDS = 2.0  # a site that has just moved stays for this long
MOVES_PER_WORKER = 64
LEAST_SECONDS_TO_MOVE = 1.0  # a site with fewer seconds of work left is not moved
_ALIKE, _COMPARED = 0.75, 8


class Assignment:
    """Which worker owns each site, and each worker's load, after the moves planned so far."""

    def __init__(self, workers: Sequence[WorkerLoad]) -> None:
        self.workers = {worker.lease: worker for worker in workers}
        self.busy = {worker.lease: worker.load.coefficient for worker in workers}
        self.owner = {
            site_load.site: worker.lease for worker in workers for site_load in worker.site_loads
        }
        self.moves: dict[int, Move] = {}
        self.given: Counter[int] = Counter()
        self._addresses = Counter(
            (w.lease, site_load.address)
            for w in workers
            for site_load in w.site_loads
            if site_load.address
        )

    def cost(self, lease: int, site_load: SiteLoad) -> float:
        worker, holder = self.workers[lease], self.workers[self.owner[site_load.site]]
        here, there = site_load.latency.get(holder.region), site_load.latency.get(worker.region)
        response = site_load.response * there / here if here and there else site_load.response
        return worker.load.seconds_for(site_load.pages, site_load.pages * response)

    def is_movable(self, site_load: SiteLoad) -> bool:
        return (
            site_load.site not in self.moves
            and site_load.held_for >= RESTING_SECONDS
            and site_load.seconds_left >= LEAST_SECONDS_TO_MOVE
        )

    def ties(self, lease: int, site_load: SiteLoad) -> int:
        """Scores a site's affinity to the worker's other sites, by links and IP address."""
        shares = self._addresses[lease, site_load.address] > (self.owner[site_load.site] == lease)
        return 3 * shares + sum(
            self.owner.get(linked) == lease for linked in site_load.linked_sites
        )

    def move(self, site_load: SiteLoad, target: int, reason: str) -> None:
        source = self.owner[site_load.site]
        self.busy[source] -= self.cost(source, site_load)
        self.busy[target] += self.cost(target, site_load)
        self.owner[site_load.site] = target
        self.given[source] += 1
        self.moves[site_load.site] = Move(
            site=site_load.site, source=source, target=target, reason=reason
        )
        if site_load.address:
            self._addresses[source, site_load.address] -= 1
            self._addresses[target, site_load.address] += 1


def balance(assignment: Assignment, leases: Sequence[int]) -> None:
    """Moves sites from the busiest workers to the idlest, while that narrows the gap in load
    without reversing it.
    """
    busy = assignment.busy
    _move_oversized_sites(assignment, leases)
    busiest, idlest = [(-busy[n], n) for n in leases], [(busy[n], n) for n in leases]
    heapify(busiest)
    heapify(idlest)
    candidates: dict[int, list[tuple[float, SiteLoad]]] = {}
    while busiest:
        source = heappop(busiest)[1]
        while idlest[0][0] != busy[idlest[0][1]]:
            heappop(idlest)
        target = idlest[0][1]
        if busy[source] <= busy[target] * TOLERANCE or assignment.given[source] >= MOVES_PER_WORKER:
            continue
        if source not in candidates:
            # The worker keeps its longest site: that one ends last, and a move would only pause it.
            others = sorted(
                assignment.workers[source].site_loads, key=lambda site_load: site_load.seconds_left
            )[:-1]
            costed = [
                (assignment.cost(source, site_load), site_load)
                for site_load in others
                if assignment.is_movable(site_load)
            ]
            candidates[source] = sorted(costed, key=lambda pair: pair[0])
        if site_load := _best_fit(assignment, candidates[source], source, target):
            assignment.move(
                site_load, target, f"load {busy[source]:.3g} against {busy[target]:.3g}"
            )
            heappush(busiest, (-busy[source], source))
            heappush(idlest, (busy[source], source))
            heappush(idlest, (busy[target], target))


def _move_oversized_sites(assignment: Assignment, leases: Sequence[int]) -> None:
    """Moves a site that alone exceeds the mean load to a worker with more connections.

    `balance` then moves other sites off that worker.
    """
    capacity = {n: assignment.workers[n].load.connections for n in leases}
    mean = sum(assignment.busy[n] * capacity[n] for n in leases) / sum(capacity.values())
    for source in leases:
        site_load = max(
            assignment.workers[source].site_loads,
            key=lambda site_load: site_load.pages * site_load.response,
            default=None,
        )
        if (
            site_load
            and assignment.is_movable(site_load)
            and (seconds_alone := assignment.cost(source, site_load))
            > TOLERANCE * max(mean, site_load.seconds_left)
        ):
            after, target = min(
                (assignment.busy[n] + assignment.cost(n, site_load), n)
                for n in leases
                if capacity[n] > capacity[source] or n == source
            )
            if target != source and (
                after < assignment.busy[source] or assignment.cost(target, site_load) < mean
            ):
                assignment.move(site_load, target, f"it alone needs {seconds_alone:.3g} s there")


def _best_fit(
    assignment: Assignment, candidates: list[tuple[float, SiteLoad]], source: int, target: int
) -> SiteLoad | None:
    """Picks the largest site that fits the gap in load.

    Among sites that are nearly as large, it prefers the one with most affinity to the target.
    """
    if not candidates:
        return None
    gap, (cost, sample) = assignment.busy[source] - assignment.busy[target], candidates[-1]
    cost_ratio = assignment.cost(target, sample) / max(cost, 1e-9)
    end = bisect_right(candidates, gap / (1 + cost_ratio), key=lambda pair: pair[0])
    # A site that is tiny compared with the gap is not worth the cost of a move.
    if not end or candidates[end - 1][0] < gap / (4 * MOVES_PER_WORKER):
        return None
    start = max(
        bisect_left(candidates, candidates[end - 1][0] * _ALIKE, key=lambda pair: pair[0]),
        end - _COMPARED,
    )
    best = max(
        range(end - 1, start - 1, -1),
        key=lambda at: (
            assignment.ties(target, candidates[at][1]) - assignment.ties(source, candidates[at][1])
        ),
    )
    return candidates.pop(best)[1]
