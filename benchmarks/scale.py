"""Whether cost and memory stay flat as a crawl grows: uv run benchmarks/scale.py [urls|sites]

Both shapes are grown by real crawls. Then the same number of ordinary pages is fetched at each size.
"""

import json
import random
import statistics
import sys
import time
import urllib.request
from collections.abc import Iterator
from functools import cached_property

from fleet import Gossamer, program_in_a_folder
from harness import CORES, GOSSAMER, Usage, isolate, measure, print_table

from gossamer.synthetic import SyntheticWeb

PAGES = 10_000


class Endless(SyntheticWeb):
    """Each page has `fresh` new links, 20 that every page has, and 3 to pages from all over."""

    fresh, known = 500, 0

    def answer(self, request: bytes, source: str) -> tuple[bytes, float]:
        if b"/robots.txt" in request:
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", 0
        rng, first = random.Random(self.known), self.known
        self.known += self.fresh
        targets = [
            *range(first, self.known),
            *range(20),
            *(rng.randrange(self.known) for _ in range(3)),
        ]
        links = "".join(f'<a href="/articles/{n % 997}/{n}.html">An article</a>' for n in targets)
        body = f"<!doctype html><title>A page</title>{links}<p>{'<p>'.join(rng.choices(self._sentences, k=200))}".encode()
        return b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%b" % (
            len(body),
            body,
        ), 0

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {"0.0.0.0": 0}  # every address; the namespace has only loopback


def timed(program: Gossamer, *words: object) -> Usage:
    return measure([*GOSSAMER, *words, "--dir", program.dir], core=CORES[0], env=program.env)


def fetch(program: Gossamer, pages: int, *flags: object) -> Usage:
    return timed(
        program, "crawl", *flags, "--quiet", "--max-pages", program.json("status")["pages"] + pages
    )


def figures(program: Gossamer, url: str, *flags: object) -> dict[str, float]:
    runs = [fetch(program, PAGES, *flags) for _ in range(3)]
    status = program.json("status")
    return {
        "pages a CPU-second": PAGES / statistics.median(run.cpu for run in runs),
        "peak MB": max(run.peak_mb for run in runs),
        "table bytes a URL": (program.dir / "table.sqlite").stat().st_size
        / max(status["waiting"] + status["fetched"], status["sites"]),
        "resuming for one page (s)": statistics.median(fetch(program, 1).wall for _ in range(3)),
        "`status` (s)": statistics.median(timed(program, "status").wall for _ in range(3)),
        "`why` (s)": statistics.median(timed(program, "why", url).wall for _ in range(3)),
    }


def urls(web: Endless) -> Iterator[tuple[str, dict[str, float]]]:
    with program_in_a_folder() as program:
        program.crawl(
            f"http://127.0.0.1:{web.port}/", "--max-pages", 1, "--per-host", 8, "--workers", 1
        )
        for size in (1_000_000, 10_000_000):
            web.fresh = 500
            growing = fetch(program, (size - web.known) // web.fresh)
            web.fresh = 3
            found = figures(
                program, f"http://127.0.0.1:{web.port}/articles/{size % 997}/{size}.html"
            )
            yield f"{size:,} URLs", found | {"peak MB while growing": growing.peak_mb}


def sites(web: Endless) -> Iterator[tuple[str, dict[str, float]]]:
    web.fresh = 3
    for size in (100_000, 1_000_000):
        with program_in_a_folder() as program:
            seeds = [
                f"http://127.{1 + (n >> 16)}.{n >> 8 & 255}.{n & 255}:{web.port}/"
                for n in range(size)
            ]
            (listed := program.home / "seeds.txt").write_text("\n".join(seeds))
            loading = timed(
                program,
                "crawl",
                "--seeds",
                listed,
                "--max-pages",
                1,
                "--max-pages-per-site",
                3,
                "--workers",
                1,
                "--quiet",
            )
            found = figures(program, seeds[-1], "--delay", 0)
            yield (
                f"{size:,} sites",
                found
                | {
                    "loading the seeds (s)": loading.wall,
                    "slowest dashboard route (s)": slowest_route(program),
                },
            )


def slowest_route(program: Gossamer) -> float:
    url, times = program.start("dashboard", "--port", 0).stderr.readline().split()[1], []
    for route in ("overview", "sites?sort=predicted", "sites?search=255.7&sort=site"):
        began = time.monotonic()
        with urllib.request.urlopen(f"{url}api/{route}") as answer:
            assert json.load(answer)
        times.append(time.monotonic() - began)
    return max(times)


if __name__ == "__main__":
    isolate()
    for shape in (urls, sites):
        if shape.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with Endless(own_addresses=True) as endless:
                columns = dict(shape(endless))
            small, large = columns.values()
            print_table(
                ["", *columns],
                [
                    (name, *(f"{c[name]:,.{2 * (c[name] < 50)}f}" for c in (small, large)))
                    for name in small
                ],
            )
