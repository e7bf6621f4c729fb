"""One round of placement: between regions first, then within each."""

from collections import defaultdict
from collections.abc import Sequence

from gossamer.placement.balance import Assignment, balance
from gossamer.placement.loads import Move, WorkerLoad
from gossamer.placement.locality import place


def plan_moves(workers: Sequence[WorkerLoad], strategy: str) -> list[Move]:
    assignment, regions = Assignment(workers), defaultdict(list)
    for worker in workers:
        regions[worker.region].append(worker.lease)
    if len(regions) > 1:
        place(assignment, regions, strategy)
    for leases in regions.values():
        balance(assignment, leases)
    return list(assignment.moves.values())
