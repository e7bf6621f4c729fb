"""How much true PageRank a partial crawl captures, beside breadth-first order; and a link farm.

    uv run -m benchmarks.systems.ordering

Ours are real crawls, and the order is read from the captures. Breadth-first order and PageRank
are computed on the whole graph.
"""

import json
import random
import statistics
import subprocess
import tempfile
from collections import deque
from pathlib import Path

from benchmarks.common import manuals
from benchmarks.common.harness import GOSSAMER, isolate, print_table
from gossamer.synthetic import SyntheticWeb

SHARES = (0.1, 0.25, 0.5)
PAGES = 10_000  # of the good sites, and of the farm
Graph = dict[str, list[str]]


class FarmedWeb(SyntheticWeb):
    """The last `farms` sites link only to each other. One good page in 200 has a link to them."""

    good, farms = 100, 1

    def links_of(self, site, page):
        rng = random.Random(hash((site, page, 7)))
        links = [(site, p) for p in range(4 * page + 1, min(4 * page + 5, self.sizes[site]))]
        own = range(self.good) if site < self.good else range(self.good, self.sites)
        while len(links) < self.links:
            target = site if rng.random() < 0.8 else own[int(len(own) * rng.random() ** 2)]
            links.append((target, int(self.sizes[target] * rng.random() ** 3)))
            if target != site:
                links[-1] = (target, 0) if rng.random() < 0.5 else links[-1]
        if site < self.good and rng.random() < 0.005:
            links.append((rng.randrange(self.good, self.sites), 0))
        return links


def pagerank(graph: Graph) -> dict[str, float]:
    rank = dict.fromkeys(graph, 1 / len(graph))
    for _ in range(40):
        spread = (0.15 + 0.85 * sum(rank[u] for u in graph if not graph[u])) / len(graph)
        following = dict.fromkeys(graph, spread)
        for url, targets in graph.items():
            for target in targets:
                following[target] += 0.85 * rank[url] / len(targets)
        rank = following
    return rank


def breadth_first(graph: Graph, seeds: list[str]) -> list[str]:
    order, queue = dict.fromkeys(seeds), deque(seeds)
    while queue:
        for target in graph[queue.popleft()]:
            if target not in order:
                order[target] = None
                queue.append(target)
    return list(order)


def rows(folder: str, query: str) -> list[list[str]]:
    command = [*GOSSAMER, "sql", query, "--dir", folder, "--json", "--quiet"]
    return [
        list(json.loads(line).values()) for line in subprocess.check_output(command).splitlines()
    ]


def crawl(folder: str, *words: str) -> list[str]:
    subprocess.run(
        [*GOSSAMER, "crawl", *words, "--dir", folder, "--delay", "0", "--quiet"], check=True
    )
    query = "select url from captures where kind = 'page' and status = 200 order by fetch_time"
    return [url for (url,) in rows(folder, query)]


def captured(rank: dict[str, float], order: list[str], share: float) -> float:
    return sum(rank[url] for url in order[: round(share * len(rank))])


def of_manuals(work: str) -> dict[str, list[tuple[float, float]]]:
    found = {}
    with manuals.serve(Path(work)) as served:
        for name, seed in zip(manuals.MANUALS, served.seeds.read_text().split(), strict=True):
            order = crawl(folder := tempfile.mkdtemp(dir=work), seed)
            graph: Graph = {url: [] for url in order}
            for source, target in rows(folder, "select source, target from links"):
                if target in graph and target != source and target not in graph[source]:
                    graph[source].append(target)
            rank, plain = pagerank(graph), breadth_first(graph, [seed])
            found[name.split("/")[0]] = [
                (captured(rank, order, s), captured(rank, plain, s)) for s in SHARES
            ]
    return found


def of_farm(work: str, farms: int) -> tuple[list[tuple[float, float]], float, float]:
    web = FarmedWeb(FarmedWeb.good + farms, page_size=1000, own_addresses=True)
    web.sizes = [*SyntheticWeb(FarmedWeb.good, PAGES, skew=0.7).sizes, *[PAGES // farms] * farms]
    with web:
        pages = [(site, page) for site in range(web.sites) for page in range(web.sizes[site])]
        graph = {web.url(*at): list({web.url(*to): 0 for to in web.links_of(*at)}) for at in pages}
        farmed = {web.url(*at) for at in pages if at[0] >= web.good}
        rank, seeds, results = pagerank(graph), web.seeds[:5], []
        plain = breadth_first(graph, seeds)
        for share in SHARES:
            limit = round(share * len(graph))
            flags = ["--scope", "web", "--allow-private", "--max-pages", str(limit)]
            order = crawl(tempfile.mkdtemp(dir=work), *seeds, *flags)
            results.append((captured(rank, order, share), captured(rank, plain, share)))
            if share == 0.25:
                shares = [len(farmed.intersection(o[:limit])) / limit for o in (order, plain)]
    return results, *shares


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        table, farm_rows = of_manuals(work), []
        for farms in (1, 200):
            name = f"synthetic, farm on {farms} site{'s' * (farms > 1)}"
            table[name], ours, plain = of_farm(work, farms)
            farm_rows.append((name, f"{ours:.1%}", f"{plain:.1%}"))
    table["mean"] = [
        tuple(map(statistics.mean, zip(*column, strict=True)))
        for column in zip(*table.values(), strict=True)
    ]
    print_table(
        ["PageRank captured: ours / breadth-first", *(f"at {s:.0%}" for s in SHARES)],
        [(name, *(f"{a:.1%} / {b:.1%}" for a, b in pairs)) for name, pairs in table.items()],
    )
    print_table(["The farm's share of the fetches", "ours", "breadth-first"], farm_rows)


if __name__ == "__main__":
    isolate()
    main()
