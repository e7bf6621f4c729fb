"""Pages per CPU-second on five real manuals, plain and over TLS, beside wget2 and Scrapy.

    uv run --group peers benchmarks/speed.py

Each crawler has one core and nginx another. Pages are counted in nginx's log.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import manuals
from harness import CORES, GOSSAMER, Usage, isolate, measure, print_table

PEERS = Path(__file__).with_name("peers")
COMMANDS = {
    "gossamer": [
        *GOSSAMER,
        *[
            "crawl",
            "--seeds",
            "{seeds}",
            "--dir",
            "{out}",
            "--delay",
            "0",
            "--workers",
            "1",
            "--quiet",
        ],
    ],
    "wget2": [
        "wget2",
        "-q",
        "-r",
        "-l",
        "0",
        "--max-threads=5",
        "--compression=gzip",
        "--ca-certificate={ca}",
        "--ignore-tags=img,link,script,object,form,iframe",
        "-i",
        "{seeds}",
        "-P",
        "{out}",
    ],
    "scrapy": [sys.executable, str(PEERS / "scrapy_crawl.py"), "{seeds}"],
}
SLOW = {"scrapy"}  # these get one copy of the manuals, and one run


class Result(NamedTuple):
    usage: Usage
    pages: set[tuple[str, str]]
    repeats: int

    @property
    def speed(self) -> float:
        return len(self.pages) / self.usage.cpu


def run(name: str, copies: int, tls: bool) -> Result:
    with tempfile.TemporaryDirectory() as work:
        with manuals.serve(Path(work), copies, tls=tls) as served:
            paths = {"seeds": served.seeds, "ca": served.authority, "out": f"{work}/out"}
            command = [word.format(**paths) for word in COMMANDS[name]]
            environment = os.environ | {"SSL_CERT_FILE": str(served.authority)}
            # wget2 exits with 8 when a link is broken, and the manuals have some.
            usage = measure(command, core=CORES[0], ok=(0, 8), env=environment)
        requests = served.requests()
    return Result(usage, {request[:2] for request in requests}, len(requests) - len(set(requests)))


def compare(names: list[str], copies: int, runs: int, tls: bool) -> None:
    results: dict[str, list[Result]] = {name: [] for name in names}
    for number in range(runs):
        for name in names:
            if name not in SLOW or not number:
                results[name].append(run(name, 1 if name in SLOW else copies, tls))
    speeds = {name: statistics.median(r.speed for r in found) for name, found in results.items()}
    ours = results["gossamer"][0].pages
    print_table(
        [
            "TLS" if tls else "Plain",
            "pages",
            "that Gossamer missed",
            "URLs fetched twice",
            "pages/CPU-s",
            "Gossamer's ratio",
            "peak MB",
        ],
        [
            (
                name,
                len(first.pages),
                len(first.pages - ours),
                first.repeats,
                round(speeds[name]),
                f"{speeds['gossamer'] / speeds[name]:.2f}",
                first.usage.peak_mb,
            )
            for name, (first, *_) in results.items()
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--peers", nargs="*", default=list(COMMANDS)[1:], choices=list(COMMANDS)[1:]
    )
    options = parser.parse_args()
    isolate()
    for with_tls in (False, True):
        compare(["gossamer", *options.peers], options.copies, options.runs, with_tls)
