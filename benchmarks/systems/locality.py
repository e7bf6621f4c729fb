"""Four regions, with 55% of the sites in one: uv run -m benchmarks.systems.locality

A reply takes twice as long from any region but the site's own. The table is 80 ms from all.
"""

import statistics
import sys
from collections import Counter
from contextlib import closing

from support import servers

from benchmarks.common.fleet import follow, on_postgres
from benchmarks.common.harness import isolate, print_table
from gossamer.synthetic import SyntheticWeb

REGIONS, SITES, PAGES, NEAR, TO_THE_TABLE = 4, 80, 60_000, 0.05, 0.08


def home_of(site: int) -> int:
    return 0 if site % 20 < 11 else 1 + site % 20 % 3


def region_of(source: str) -> int:
    return int(source.rpartition(".")[2]) - 1


def latency(site: int, source: str) -> float:
    return NEAR if home_of(site) == region_of(source) else 2 * NEAR


def best_balanced(web: SyntheticWeb) -> float:
    """The mean response time if pages could be split freely, with every region equally busy."""
    shares = [
        sum(size for site, size in enumerate(web.sizes) if home_of(site) == r) / web.pages
        for r in range(REGIONS)
    ]
    busy = min(
        (n / 10_000 for n in range(10_000)),
        key=lambda t: abs(sum(s - t if s > t else (s - t) / 2 for s in shares)),
    )
    return busy * REGIONS * NEAR


def trial(postgres: servers.Postgres, strategy: str) -> SyntheticWeb:
    with (
        on_postgres(postgres, round_trip=TO_THE_TABLE) as program,
        SyntheticWeb(SITES, PAGES, 0.3, 1000, 10, latency=latency, own_addresses=True) as web,
    ):
        program.crawl(*web.seeds, "--engine", "none", "--placement", strategy)
        flags = [
            ("--region", f"r{r}", "--bind", f"127.0.1.{r + 1}", "--connections", 6)
            for r in range(REGIONS)
        ]
        follow(program, [program.start("worker", *own) for own in flags])
    return web


def mean_of(hits: list) -> float:
    return statistics.fmean(latency(hit.site, hit.source) for hit in hits)


def row(strategy: str, web: SyntheticWeb) -> tuple[object, ...]:
    first, work = {}, Counter()
    for hit in web.log:
        first.setdefault(hit.site, hit.source)
        work[hit.source] += latency(hit.site, hit.source)
    moved = statistics.fmean(hit.source != first[hit.site] for hit in web.log)
    unplaced = statistics.fmean(latency(hit.site, first[hit.site]) for hit in web.log)
    gain = (unplaced - mean_of(web.log)) / (unplaced - best_balanced(web))
    share = max(work.values()) * REGIONS / work.total()
    return (
        strategy,
        f"{1000 * mean_of(web.log):.1f}",
        f"{gain:.0%}",
        f"{moved:.0%}",
        f"{share:.2f}",
        round(web.log[-1].time - web.log[0].time),
    )


def main(names: list[str]) -> None:
    with closing(servers.Postgres()) as server:
        webs = {
            strategy: trial(server, strategy) for strategy in names or ("first", "nearest", "fair")
        }
    header = [
        "Strategy",
        "mean ms",
        "of the best balanced gain",
        "pages moved",
        "busiest region to its share",
        "seconds",
    ]
    print_table(header, [row(*pair) for pair in webs.items()])
    print(
        f"The best balanced assignment has {1000 * best_balanced(next(iter(webs.values()))):.1f} ms."
    )


if __name__ == "__main__":
    isolate()
    main(sys.argv[1:])
