"""One round of placement: between regions first, then within each."""

from collections import defaultdict
from collections.abc import Sequence

from gossamer.placement.balance import Board, balance
from gossamer.placement.loads import Candidate, Move
from gossamer.placement.locality import place


def plan_moves(workers: Sequence[Candidate], strategy: str) -> list[Move]:
    board, regions = Board(workers), defaultdict(list)
    for worker in workers:
        regions[worker.region].append(worker.lease)
    if len(regions) > 1:
        place(board, regions, strategy)
    for leases in regions.values():
        balance(board, leases)
    return list(board.moves.values())
