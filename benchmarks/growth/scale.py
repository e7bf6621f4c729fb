"""Whether cost and memory stay flat as a crawl grows.

    uv run -m benchmarks.growth.scale urls|sites [RUNS [FOLDER]]

Both shapes are grown by real crawls. Then the same number of ordinary pages is fetched at each size.
Growing to ten million URLs takes a quarter of an hour, so a FOLDER keeps those crawls for the next time.
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from functools import cached_property
from pathlib import Path

from benchmarks.common.harness import CORES, GOSSAMER, Usage, isolate, measure, print_table
from gossamer.synthetic import SyntheticWeb

PAGES, PORT = 10_000, 33175
SIZES = {"urls": (10**6, 10**7), "sites": (10**5, 10**6)}


class Endless(SyntheticWeb):
    """Each page has `fresh` new links, 20 that every page has, and 3 to pages from all over."""

    fresh, known = 500, 0

    def answer(self, request: bytes, source: str, arrived: float) -> tuple[bytes, float]:
        if b"/robots.txt" in request or b"/tdmrep.json" in request:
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


def timed(folder: Path, *words: object) -> Usage:
    return measure([*GOSSAMER, *words, "--dir", folder], core=CORES[0])


def status_of(folder: Path) -> dict[str, int]:
    return json.loads(subprocess.check_output([*GOSSAMER, "status", "--json", "--dir", folder]))


def fetch(folder: Path, pages: int) -> Usage:
    return timed(folder, "crawl", "--quiet", "--max-pages", status_of(folder)["pages"] + pages)


def archive_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("warc/*"))


def figures(web: Endless, folder: Path, url: str) -> dict[str, float]:
    status = status_of(folder)
    web.fresh, web.known = 3, max(status["waiting"] + status["fetched"], 100)
    archived = archive_size(folder)
    run = fetch(folder, PAGES)
    written = run.written - (archive_size(folder) - archived)
    return {
        "pages a CPU-second": PAGES / run.cpu,
        "kB written to the table for a page": written / PAGES / 1000,
        "peak MB": run.peak_mb,
        "table bytes a URL": (folder / "table.sqlite").stat().st_size
        / max(web.known, status["sites"]),
        "resuming for one page (s)": fetch(folder, 1).wall,
        "`status` (s)": timed(folder, "status").wall,
        "`why` (s)": timed(folder, "why", url).wall,
    }


def urls(web: Endless, work: Path, size: int) -> dict[str, float]:
    if not (folder := work / f"urls-{size}").exists():
        web.fresh, web.known = 500, 0
        flags = ("--delay", 0, "--per-host", 8, "--workers", 1, "--quiet")
        growing = timed(
            folder, "crawl", f"http://127.0.0.1:{PORT}/", "--max-pages", size // 500, *flags
        )
        print(f"Growing to {size:,} URLs took {growing.wall:.0f} s and {growing.peak_mb} MB.")
        # Until the log of deferred links is full, pages would seem to cost less than they do.
        web.fresh = 3
        fetch(folder, size // 100)
    return figures(
        web, folder, f"http://127.0.0.1:{PORT}/articles/{size // 2 % 997}/{size // 2}.html"
    )


def sites(web: Endless, work: Path, size: int) -> dict[str, float]:
    def seed(n: int) -> str:
        return f"http://127.{1 + (n >> 16)}.{n >> 8 & 255}.{n & 255}:{PORT}/"

    # Write line by line, because a child's peak memory starts from its parent's.
    with (listed := work / "seeds.txt").open("w") as file:
        file.writelines(f"{seed(n)}\n" for n in range(size))
    shutil.rmtree(folder := work / f"sites-{size}", ignore_errors=True)
    flags = ("--max-pages", 1, "--max-pages-per-site", 3, "--delay", 0, "--workers", 1, "--quiet")
    web.fresh, web.known = 3, 100
    loading = timed(folder, "crawl", "--seeds", listed, *flags)
    return figures(web, folder, seed(size - 1)) | {
        "loading the seeds (s)": loading.wall,
        "loading the seeds (MB)": loading.peak_mb,
        "slowest dashboard route (s)": slowest_route(folder),
    }


def slowest_route(folder: Path) -> float:
    command, times = [*GOSSAMER, "dashboard", "--port", "0", "--dir", folder], []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        url, _, token = server.stderr.readline().split()[1].partition("?token=")
        for route in ("overview", "sites?sort=predicted", "sites?search=255.7&sort=site"):
            began = time.monotonic()
            headers = {"Authorization": f"Bearer {token}"}
            request = urllib.request.Request(f"{url}api/{route}", headers=headers)
            with urllib.request.urlopen(request) as answer:
                assert json.load(answer)
            times.append(time.monotonic() - began)
        server.terminate()
    return max(times)


def main(grown: str = "urls", runs: str = "3", folder: str = "") -> None:
    shape, sizes = {"urls": urls, "sites": sites}[grown], SIZES[grown]
    with tempfile.TemporaryDirectory() as spare, Endless(own_addresses=True, port=PORT) as endless:
        # Alternate between the sizes, because a shared machine's speed drifts.
        rounds = [
            [shape(endless, Path(folder or spare), n) for n in sizes] for _ in range(int(runs))
        ]
    print_table(
        ["", *(f"{size:,} {grown}" for size in sizes)],
        [
            (
                name,
                *(
                    f"{statistics.median(run[name] for run in runs):.3g}"
                    for runs in zip(*rounds, strict=True)
                ),
            )
            for name in rounds[0][0]
        ],
    )


if __name__ == "__main__":
    isolate()
    main(*sys.argv[1:])
