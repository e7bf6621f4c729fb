"""A simulation of 256 workers and a million sites, with the functions that real workers use.

    uv run --group peers benchmarks/simulate_placement.py

Sites start where a hash puts them. As in a real crawl, a worker reports only its largest ones.
"""

import gc
import random
import time
from heapq import nlargest

from harness import plot, print_table

from gossamer.placement.loads import REPORTED_SITES, Load, SiteLoad, WorkerLoad
from gossamer.placement.rounds import plan_moves

WORKERS, SITES, ROUNDS, REGIONS = 256, 1_000_000, 40, ("a", "b", "c", "d")


def simulate(regions: tuple[str, ...]) -> tuple[list[float], float, int]:
    """Each round's busiest worker against the mean, the slowest round, and the moves made."""
    rng = random.Random(1)
    connections = [rng.choice((128, 256, 512)) for _ in range(WORKERS)]
    held: list[dict[int, SiteLoad]] = [{} for _ in range(WORKERS)]
    latency = [{r: 0.2 if r == home else 0.4 for r in regions} for home in regions]
    for site in range(SITES):
        pages, worker, near = (
            min(rng.paretovariate(0.9), 5000),
            rng.randrange(WORKERS),
            rng.choice(latency),
        )
        held[worker][site] = SiteLoad(
            site, pages, near[regions[worker % len(regions)]], pages / 2, latency=near
        )
    gc.freeze()
    imbalance, slowest, moves = [], 0.0, 0
    for _ in range(ROUNDS):
        workers = []
        for number, own in enumerate(held):
            load = Load(
                connections[number],
                len(own),
                sum(o.pages for o in own.values()),
                sum(o.pages * o.response for o in own.values()),
                page_seconds=0.0003,
            )
            workers.append(
                WorkerLoad(
                    number,
                    regions[number % len(regions)],
                    load,
                    nlargest(REPORTED_SITES, own.values(), key=lambda o: o.pages),
                )
            )
        imbalance.append(
            max(w.load.coefficient for w in workers)
            * sum(connections)
            / sum(w.load.work for w in workers)
        )
        began = time.perf_counter()
        planned = plan_moves(workers, "fair")
        slowest, moves = max(slowest, time.perf_counter() - began), moves + len(planned)
        for site, source, target, _ in planned:
            site_load = held[target][site] = held[source].pop(site)
            site_load.response = site_load.latency[workers[target].region]
    return imbalance, slowest, moves


if __name__ == "__main__":
    results = {"one region": simulate(REGIONS[:1]), "four regions": simulate(REGIONS)}
    print_table(
        ["Simulated", "busiest to the mean: by hash", "at the end", "moves", "slowest round (s)"],
        [
            (name, f"{line[0]:.2f}", f"{line[-1]:.2f}", f"{moves:,}", f"{slowest:.2f}")
            for name, (line, slowest, moves) in results.items()
        ],
    )
    with plot("rounds", "round (simulated)", "busiest worker to the mean") as axes:
        for name, (line, *_) in results.items():
            axes.plot(line, label=name)
