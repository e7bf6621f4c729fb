"""Decides which shard a worker serves. It serves one at a time, and restarts to change."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

TURN_SECONDS = 30.0  # with fewer workers than shards, each shard is served for this long in turn
_CLEARLY_BETTER = 0.7


class ShardDemand(NamedTuple):
    """A shard's need for workers."""

    shard: int
    region: str
    sites: int  # that have work
    unchanged_for: float  # seconds since a worker came or went


class ShardWorker(NamedTuple):
    """A worker, the shard that it serves, and its own region."""

    lease: int
    shard: int
    region: str


class Reassignment(NamedTuple):
    """A worker that another shard needs more."""

    lease: int
    is_urgent: bool  # that shard has work and no worker


class _Fit(NamedTuple):
    """How well a shard suits one more worker. The least is best."""

    has_enough_workers: bool
    has_a_worker: bool
    turns_missed: int  # negated
    distance: int  # 0 in the worker's region, 1 with no region, 2 in another
    workers_per_site: float


def _fit(demand: ShardDemand, workers: int, region: str, shards: int) -> _Fit:
    return _Fit(
        has_enough_workers=workers >= demand.sites,
        has_a_worker=workers > 0,
        turns_missed=0 if workers else -min(int(demand.unchanged_for / TURN_SECONDS), shards),
        distance=0 if demand.region == region else 2 if demand.region else 1,
        workers_per_site=(workers + 1) / max(demand.sites, 1),
    )


def choose_shard(
    region: str, demands: Sequence[ShardDemand], workers: Sequence[ShardWorker]
) -> int:
    """A shard with work and no worker comes first, and then one in the worker's own region."""
    served = Counter(worker.shard for worker in workers)
    return min(demands, key=lambda d: _fit(d, served[d.shard], region, len(demands))).shard


def choose_reassignment(
    demands: Sequence[ShardDemand], workers: Sequence[ShardWorker]
) -> Reassignment | None:
    by_shard, served = {d.shard: d for d in demands}, Counter(worker.shard for worker in workers)
    options = []
    for lease, shard, region in workers:
        others = [
            _fit(d, served[d.shard], region, len(demands)) for d in demands if d.shard != shard
        ]
        if shard not in by_shard or not others or (best := min(others)).has_enough_workers:
            continue
        own = by_shard[shard]
        now = _fit(own, served[shard] - 1, region, len(demands))
        if is_needed := not (now.has_enough_workers or now.has_a_worker):
            should_leave = not best.has_a_worker and own.unchanged_for > TURN_SECONDS
        else:
            should_leave = best < now._replace(
                workers_per_site=now.workers_per_site * _CLEARLY_BETTER
            )
        if should_leave:
            options.append((is_needed, best, -own.unchanged_for, -lease))
    if not options:
        return None
    _, best, _, lease = min(options)
    return Reassignment(-lease, is_urgent=not best.has_a_worker)
