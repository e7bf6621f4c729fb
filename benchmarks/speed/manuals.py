"""Pages per CPU-second on five real manuals, beside wget2, Scrapy and Crawlee.

    uv run --group peers -m benchmarks.speed.manuals [plain tls large workers]

Each crawler has one core and nginx another. Pages are counted in nginx's log.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import manuals
from benchmarks.common.harness import CORES, Usage, isolate, measure, print_table

COMMANDS = {
    "gossamer": "{python} -m gossamer crawl --seeds {seeds} --dir {out} --delay 0 --quiet --workers {workers}",
    "wget2": "wget2 -q -r -l 0 --max-threads=5 --compression=gzip --ca-certificate={ca}"
    " --ignore-tags=img,link,script,object,form,iframe -i {seeds} -P {out}",
    "scrapy": "{python} {peers}/scrapy_crawl.py {seeds} {most}",
    "crawlee": "{python} {peers}/crawlee_crawl.py {seeds} {most}",
    "floor": "{python} {peers}/floor.py {seeds} {corpus}",
}
SLOW = {"scrapy", "crawlee"}  # these get one copy of the manuals


class Result(NamedTuple):
    usage: Usage
    pages: set[tuple[str, str]]
    repeats: int

    @property
    def speed(self) -> float:
        return len(self.pages) / self.usage.cpu


def run(name: str, shape: str, copies: int, workers: int = 1) -> Result:
    corpus = manuals.large_corpus() if shape == "large" else manuals.corpus()
    with tempfile.TemporaryDirectory() as work:
        with manuals.serve(Path(work), copies, tls=shape == "tls", folder=corpus) as served:
            values = {
                "python": sys.executable,
                "peers": Path(__file__).resolve().with_name("peers"),
                "corpus": corpus,
                "seeds": served.seeds,
                "ca": served.authority,
                "out": f"{work}/out",
                "workers": workers,
                "most": 150 if shape == "large" else 10**9,  # the large pages are all alike
            }
            usage = measure(
                [word.format(**values) for word in COMMANDS[name].split()],
                core=None if shape == "workers" else CORES[0],
                ok=(0, 8),  # wget2 exits with 8 when a link is broken, and the manuals have some
                env=os.environ | {"SSL_CERT_FILE": str(served.authority)},
                stderr=subprocess.DEVNULL if name in SLOW else None,
                cwd=work,
            )
        requests = served.requests()
    return Result(usage, {request[:2] for request in requests}, len(requests) - len(set(requests)))


def compare(names: list[str], shape: str, options: argparse.Namespace) -> None:
    names = [name for name in names if name not in SLOW or shape in options.slow_on]
    results: dict[str, list[Result]] = {name: [] for name in names}
    for number in range(options.runs):
        for name in names:
            if name not in SLOW or number < options.slow_runs:
                results[name].append(run(name, shape, 1 if name in SLOW else options.copies))
    speeds = {name: statistics.median(r.speed for r in found) for name, found in results.items()}
    ours = results["gossamer"][0].pages
    print_table(
        [
            shape,
            "pages",
            "not in Gossamer's",
            "URLs fetched twice",
            "pages/CPU-s",
            "each run",
            "Gossamer's ratio",
            "peak MB",
        ],
        [
            (
                name,
                len(first.pages),
                len(first.pages - ours),
                first.repeats,
                f"{speeds[name]:.1f}",
                " ".join(f"{result.speed:.0f}" for result in results[name]),
                f"{speeds['gossamer'] / speeds[name]:.2f}",
                first.usage.peak_mb,
            )
            for name, (first, *_) in results.items()
        ],
    )


def compare_workers(options: argparse.Namespace) -> None:
    """Unpinned, so the cores are shared with nginx."""
    pairs = [
        [run("gossamer", "workers", options.copies, n).usage for n in (1, 2)]
        for _ in range(options.runs)
    ]
    print_table(
        ["Workers", "CPU seconds", "wall seconds"],
        [
            (
                n,
                *(
                    f"{statistics.median(getattr(u, part) for u in usages):.1f}"
                    for part in ("cpu", "wall")
                ),
            )
            for n, usages in enumerate(zip(*pairs, strict=True), 1)
        ],
    )
    print(
        f"Two cost {statistics.median(two.cpu / one.cpu for one, two in pairs):.2f} times the CPU."
    )


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["plain", "tls", "large", "workers"])
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--slow-runs", type=int, default=3, help="of Scrapy and Crawlee")
    parser.add_argument(
        "--peers", nargs="*", default=list(COMMANDS)[1:], choices=list(COMMANDS)[1:]
    )
    parser.add_argument("--slow-on", nargs="*", default=["plain", "tls", "large"], metavar="SHAPE")
    chosen = parser.parse_args(words)
    names = ["gossamer", *chosen.peers]
    for shape in chosen.shapes:
        if shape == "workers":
            compare_workers(chosen)
        else:
            compare(names, shape, chosen)


if __name__ == "__main__":
    isolate()
    main(sys.argv[1:])
