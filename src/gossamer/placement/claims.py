"""Decides which unowned sites a worker claims.

Every worker computes the same assignment, and claims only its own part.
"""

from collections.abc import Collection, Mapping, Sequence
from heapq import heapify, heappop, heappush

from gossamer.placement.loads import HORIZON, USUAL_RESPONSE, FreeSite, WorkerLoad

_SITES_PER_CONNECTION = 4  # a site spends most of its time in the politeness delay
FEWEST_SITES = 256  # a site's size is known only after it is started, so start many
_UNKNOWN_PAGES = 20
_EQUAL = 1.1
_WAIT_FOR_IDLE_WORKER, _WAIT_FOR_OTHER_WORKER = 1.0, 8.0  # seconds


def most_sites(connections: int) -> int:
    return max(_SITES_PER_CONNECTION * connections, FEWEST_SITES)


def partition_claims(
    free: Sequence[FreeSite], held: Collection[int], *, is_idle: bool
) -> list[int]:
    """A partition is left for a while to idle workers, and longer to those with no part of its site."""
    own, sites = [], set(held)
    for site in free:
        wait = (
            _WAIT_FOR_OTHER_WORKER
            if site.parent in sites
            else 0
            if is_idle
            else _WAIT_FOR_IDLE_WORKER
        )
        if site.parent is not None and max(site.free_for or 0, 0) >= wait:
            own.append(site.site)
            sites.add(site.parent)
    return own


def claims(
    lease: int, workers: Sequence[WorkerLoad], held: Mapping[int, int], free: Sequence[FreeSite]
) -> list[int]:
    """Assigns the free sites, largest first, to the least loaded workers; returns those of `lease`.

    `held` is the number of sites that each worker owns, and is more recent than the loads.
    """
    by_lease = {worker.lease: worker for worker in workers}
    region = by_lease[lease].region
    reported = sum(worker.load.pages for worker in workers)
    response = (
        sum(worker.load.work for worker in workers) / reported if reported else USUAL_RESPONSE
    )

    def cost(worker: WorkerLoad, pages: float) -> float:
        return worker.load.seconds_for(pages, pages * response)

    room = {w.lease: most_sites(w.load.connections) - held.get(w.lease, 0) for w in workers}
    busy = {
        w.lease: w.load.coefficient
        + cost(w, _UNKNOWN_PAGES * max(held.get(w.lease, 0) - w.load.sites, 0))
        for w in workers
    }
    own = []
    for is_regional in (True, False):
        heap = [(busy[w.lease], w.lease) for w in workers if not is_regional or w.region == region]
        heapify(heap)
        members = {number for _, number in heap}
        part = [site for site in free if (site.region == region) == is_regional]
        for site in sorted(part, key=lambda site: -site.pages):
            while heap and (room[heap[0][1]] <= 0 or heap[0][0] != busy[heap[0][1]]):
                heappop(heap)
            if not heap:
                break
            least, owner = heap[0]
            # Prefer the worker that found the site, as it will probably find more links to it.
            if (
                site.found_by in members
                and room[site.found_by] > 0
                and busy[site.found_by] <= least * _EQUAL
            ):
                owner = site.found_by
            busy[owner] += cost(
                by_lease[owner], min(max(site.pages, _UNKNOWN_PAGES), HORIZON / max(response, 1e-4))
            )
            room[owner] -= 1
            heappush(heap, (busy[owner], owner))
            if owner == lease:
                own.append(site.site)
    return own
