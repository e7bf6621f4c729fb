"""Which region crawls a site (after Walter; the formulas are ours).

A probe is a loan: the site goes to another region for a moment, and its ordinary fetches are
timed. So probing adds no request, and keeps to every limit.
"""

from collections.abc import Mapping, Sequence
from heapq import heapify, heappop

from gossamer.placement.balance import MOVES_PER_WORKER, Board
from gossamer.placement.loads import Offer

_REPAYS_A_PROBE = 4.0  # the seconds that a site must still need, for each region to try
_WORTH_A_CHANGE = 0.85  # another region must be this much nearer
FAIR_SLACK = 1.1


def place(board: Board, regions: Mapping[str, Sequence[int]], strategy: str) -> None:
    def send(offer: Offer, region: str, reason: str) -> None:
        if board.given[board.owner[offer.site]] < MOVES_PER_WORKER:
            board.move(offer, min(regions[region], key=board.busy.__getitem__), reason)

    settled: list[tuple[Offer, str]] = []
    for worker in board.workers.values():
        for offer in worker.offers:
            if offer.pin is not None and offer.pin in regions:
                if offer.pin != worker.region:
                    send(offer, offer.pin, f"pinned to {offer.pin}")
            elif strategy == "first" or worker.region not in offer.nearness:
                continue
            elif untried := _to_probe(offer, regions):
                send(offer, untried, f"a probe from {untried}")
            elif board.is_movable(offer):
                settled.append((offer, worker.region))
    chosen = [_nearest(offer, region, regions) for offer, region in settled]
    if strategy == "fair":
        _share_fairly(board, regions, settled, chosen)
    for (offer, now), region in zip(settled, chosen, strict=True):
        if region != now:
            here, there = offer.nearness[now], offer.nearness.get(region)
            is_nearer = there is not None and there < here * _WORTH_A_CHANGE
            times = f"{(there or 0) * 1000:.0f} ms from {region}, against {here * 1000:.0f} ms"
            send(offer, region, times if is_nearer else f"{now} has more than its share")


def _to_probe(offer: Offer, regions: Mapping[str, Sequence[int]]) -> str | None:
    hinted = [r for r in regions if offer.hint and r.partition("-")[0] in offer.hint.split()]
    untried = [region for region in hinted or regions if region not in offer.nearness]
    if not untried or offer.seconds_left < _REPAYS_A_PROBE * (1 + len(untried)):
        return None
    return untried[offer.site % len(untried)]


def _distance(offer: Offer, region: str, now: str) -> float:
    """As a share of the present one. Staying has a bonus, which keeps sites from swinging."""
    return (
        _WORTH_A_CHANGE
        if region == now
        else offer.nearness.get(region, max(offer.nearness.values())) / offer.nearness[now]
    )


def _nearest(offer: Offer, now: str, regions: Mapping[str, Sequence[int]]) -> str:
    return min((r for r in offer.nearness if r in regions), key=lambda r: _distance(offer, r, now))


def _share_fairly(
    board: Board,
    regions: Mapping[str, Sequence[int]],
    sites: Sequence[tuple[Offer, str]],
    chosen: list[str],
) -> None:
    """With all at their nearest, a region over its share gives up the sites that lose least by it."""
    capacity = {
        r: sum(board.workers[n].load.connections for n in leases) for r, leases in regions.items()
    }
    work = {
        r: sum(board.busy[n] * board.workers[n].load.connections for n in leases)
        for r, leases in regions.items()
    }

    def work_of(index: int, region: str) -> float:
        offer, now = sites[index]
        return (
            offer.pages * offer.response * (1 if region == now else _distance(offer, region, now))
        )

    def shift(index: int, source: str, target: str) -> None:
        work[source] -= work_of(index, source)
        work[target] += work_of(index, target)
        chosen[index] = target

    def load(region: str) -> float:
        return work[region] / capacity[region]

    for index, (_, now) in enumerate(sites):
        shift(index, now, chosen[index])
    options = [
        (
            _distance(offer, region, now) / _distance(offer, chosen[index], now),
            -offer.pages,
            index,
            chosen[index],
            region,
        )
        for index, (offer, now) in enumerate(sites)
        for region in regions
        if region != chosen[index]
    ]
    heapify(options)
    total = sum(capacity.values())
    while options and max(map(load, regions)) > (bound := FAIR_SLACK * sum(work.values()) / total):
        _, _, index, source, target = heappop(options)
        is_due = chosen[index] == source and load(source) > bound / FAIR_SLACK
        if is_due and load(target) + work_of(index, target) / capacity[target] <= min(
            bound, load(source)
        ):
            shift(index, source, target)
