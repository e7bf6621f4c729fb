"""Moves that even out workers' load coefficients, damped by Tera's rules."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from heapq import heapify, heappop, heappush

from gossamer.placement.loads import Candidate, Move, Offer

TOLERANCE = 1.12
RESTING_SECONDS = 2.0  # a site that has just come stays for this long
MOVES_PER_WORKER = 64
_WORTH_A_MOVE = 1.0  # seconds that a site must still need
_ALIKE, _COMPARED = 0.75, 8


class Board:
    """The workers as they will be once the moves so far are made."""

    def __init__(self, workers: Sequence[Candidate]) -> None:
        self.workers = {worker.lease: worker for worker in workers}
        self.busy = {worker.lease: worker.load.coefficient for worker in workers}
        self.owner = {offer.site: worker.lease for worker in workers for offer in worker.offers}
        self.moves: dict[int, Move] = {}
        self.given: Counter[int] = Counter()
        self._addresses = Counter(
            (w.lease, offer.address) for w in workers for offer in w.offers if offer.address
        )

    def cost(self, lease: int, offer: Offer) -> float:
        worker, holder = self.workers[lease], self.workers[self.owner[offer.site]]
        here, there = offer.nearness.get(holder.region), offer.nearness.get(worker.region)
        response = offer.response * there / here if here and there else offer.response
        return worker.load.seconds_for(offer.pages, offer.pages * response)

    def is_movable(self, offer: Offer) -> bool:
        return (
            offer.site not in self.moves
            and offer.held_for >= RESTING_SECONDS
            and offer.seconds_left >= _WORTH_A_MOVE
        )

    def ties(self, lease: int, offer: Offer) -> int:
        """To the worker's other sites: by links, and by a shared IP address."""
        shares = self._addresses[lease, offer.address] > (self.owner[offer.site] == lease)
        return 3 * shares + sum(self.owner.get(friend) == lease for friend in offer.friends)

    def move(self, offer: Offer, target: int, reason: str) -> None:
        source = self.owner[offer.site]
        self.busy[source] -= self.cost(source, offer)
        self.busy[target] += self.cost(target, offer)
        self.owner[offer.site] = target
        self.given[source] += 1
        self.moves[offer.site] = Move(offer.site, source, target, reason)
        if offer.address:
            self._addresses[source, offer.address] -= 1
            self._addresses[target, offer.address] += 1


def balance(board: Board, leases: Sequence[int]) -> None:
    """From the busiest to the idlest, for as long as that narrows a gap without reversing it."""
    busy = board.busy
    _lift_the_oversized(board, leases)
    givers, takers = [(-busy[n], n) for n in leases], [(busy[n], n) for n in leases]
    heapify(givers)
    heapify(takers)
    stock: dict[int, list[tuple[float, Offer]]] = {}
    while givers:
        source = heappop(givers)[1]
        while takers[0][0] != busy[takers[0][1]]:
            heappop(takers)
        target = takers[0][1]
        if busy[source] <= busy[target] * TOLERANCE or board.given[source] >= MOVES_PER_WORKER:
            continue
        if source not in stock:
            # Its longest site stays: a move would only pause what ends last.
            others = sorted(board.workers[source].offers, key=lambda offer: offer.seconds_left)[:-1]
            costed = [
                (board.cost(source, offer), offer) for offer in others if board.is_movable(offer)
            ]
            stock[source] = sorted(costed, key=lambda pair: pair[0])
        if offer := _best_fit(board, stock[source], source, target):
            board.move(offer, target, f"load {busy[source]:.3g} against {busy[target]:.3g}")
            heappush(givers, (-busy[source], source))
            heappush(takers, (busy[source], source))
            heappush(takers, (busy[target], target))


def _lift_the_oversized(board: Board, leases: Sequence[int]) -> None:
    """A site that alone outlasts the mean load goes to a stronger worker, which then sheds others."""
    capacity = {n: board.workers[n].load.connections for n in leases}
    mean = sum(board.busy[n] * capacity[n] for n in leases) / sum(capacity.values())
    for source in leases:
        offer = max(
            board.workers[source].offers,
            key=lambda offer: offer.pages * offer.response,
            default=None,
        )
        if (
            offer
            and board.is_movable(offer)
            and (alone := board.cost(source, offer)) > TOLERANCE * max(mean, offer.seconds_left)
        ):
            after, target = min(
                (board.busy[n] + board.cost(n, offer), n)
                for n in leases
                if capacity[n] > capacity[source] or n == source
            )
            if target != source and (
                after < board.busy[source] or board.cost(target, offer) < mean
            ):
                board.move(offer, target, f"it alone needs {alone:.3g} s there")


def _best_fit(
    board: Board, stock: list[tuple[float, Offer]], source: int, target: int
) -> Offer | None:
    """The largest that fits the gap or, among those nearly as large, the one best tied to the target."""
    if not stock:
        return None
    gap, (cost, sample) = board.busy[source] - board.busy[target], stock[-1]
    dearer = board.cost(target, sample) / max(cost, 1e-9)
    end = bisect_right(stock, gap / (1 + dearer), key=lambda pair: pair[0])
    # One that is a speck beside the gap would cost a move and change nothing.
    if not end or stock[end - 1][0] < gap / (4 * MOVES_PER_WORKER):
        return None
    start = max(
        bisect_left(stock, stock[end - 1][0] * _ALIKE, key=lambda pair: pair[0]), end - _COMPARED
    )
    best = max(
        range(end - 1, start - 1, -1),
        key=lambda at: board.ties(target, stock[at][1]) - board.ties(source, stock[at][1]),
    )
    return stock.pop(best)[1]
