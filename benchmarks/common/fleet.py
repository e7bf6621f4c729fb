"""Real workers on a PostgreSQL of their own, for the benchmarks of clusters and placement."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import psutil
from support import servers
from support.distance import Distance
from support.program import Gossamer

from benchmarks import ROOT
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.queries.cluster import cluster

ROUND_TRIP = 0.02  # between workers and the table, unless a benchmark says otherwise


@contextmanager
def program_in_a_folder(*, may_fork: bool = False) -> Iterator[Gossamer]:
    with tempfile.TemporaryDirectory() as work:
        program = Gossamer(Path(work), may_fork=may_fork)
        try:
            yield program
        finally:
            _end_quietly(program)


def _end_quietly(program: Gossamer) -> None:
    """Ends its processes, and shows what they wrote only if one of them crashed."""
    with redirect_stdout(said := StringIO()):
        program.end_all()
    if "Traceback" in said.getvalue():
        print(said.getvalue(), file=sys.stderr)


@contextmanager
def on_postgres(
    postgres: servers.Postgres, baseline: str = "", round_trip: float = ROUND_TRIP
) -> Iterator[Gossamer]:
    """`baseline` names a file in systems/baselines/, which replaces the placement in every process."""
    with closing(Distance(postgres.port, round_trip)) as far, program_in_a_folder() as program:
        program.env |= {
            "GOSSAMER_TABLE": far.url(postgres.new_database()),
            "GOSSAMER_ARCHIVE": str(program.dir),
        }
        if baseline:
            (program.home / "sitecustomize.py").symlink_to(
                ROOT / f"benchmarks/systems/baselines/{baseline}.py"
            )
            program.env["PYTHONPATH"] = os.pathsep.join(
                filter(None, (str(program.home), program.env.get("PYTHONPATH")))
            )
        yield program


def cpu_of(pid: int) -> float:
    """The seconds that a process and its descendants have used, those that have ended included."""
    root, total = psutil.Process(pid), 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def follow(program: Gossamer, workers: list[subprocess.Popen[str]]) -> tuple[int, int]:
    """Waits for the workers. Returns the moves made, and the links sent between workers."""
    sent = {}
    with closing(CrawlStorage("", program.env["GOSSAMER_TABLE"]).open_table()) as db:
        while running := [worker for worker in workers if worker.poll() is None]:
            sent |= {
                w.worker: w.links_sent for region in cluster(db).regions for w in region.workers
            }
            try:
                running[0].wait(1)
            except subprocess.TimeoutExpired:
                continue
        return cluster(db).moves, sum(sent.values())
