"""Real workers on a PostgreSQL of their own, for the benchmarks of clusters and placement."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.queries.cluster import cluster

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import servers
from support.chaos import run_chaos
from support.program import Gossamer, wait_for

__all__ = [
    "Gossamer",
    "follow",
    "on_postgres",
    "program_in_a_folder",
    "run_chaos",
    "servers",
    "wait_for",
]


@contextmanager
def program_in_a_folder() -> Iterator[Gossamer]:
    with tempfile.TemporaryDirectory() as work:
        program = Gossamer(Path(work))
        try:
            yield program
        finally:
            program.end_all()


@contextmanager
def on_postgres(postgres: servers.Postgres, baseline: str = "") -> Iterator[Gossamer]:
    """`baseline` names a file in baselines/, which replaces the placement in every process."""
    with program_in_a_folder() as program:
        program.env |= {
            "GOSSAMER_TABLE": postgres.new_database(),
            "GOSSAMER_ARCHIVE": str(program.dir),
        }
        if baseline:
            (program.storage / "sitecustomize.py").symlink_to(
                Path(__file__).with_name("baselines") / f"{baseline}.py"
            )
            program.env["PYTHONPATH"] = os.pathsep.join(
                filter(None, (str(program.storage), program.env.get("PYTHONPATH")))
            )
        yield program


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
