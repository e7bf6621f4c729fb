"""What each checkpoint mode costs and saves, with real processes: uv run -m benchmarks.systems.checkpoints

A share of the tasks is killed once, each at a seeded point. Every mode meets the same failures.
"""

import random
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.common.harness import GOSSAMER, isolate, measure, print_table
from gossamer.synthetic import SyntheticWeb
from gossamer.table import tasks
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.history import captures

PAGES, WORKERS = 3200, 8
FAILING_SHARES = (0, 0.1, 0.3)
JOB = """
import os, time
def work(page):
    with open("calls", "a") as log:
        log.write(".")
    time.sleep({seconds})
    if os.path.exists(mark := "failing/" + page.url.replace("/", "_")):
        os.unlink(mark)
        os.kill(os.getpid(), 9)
    return {{"title": page.title, "start": page.text[:300]}}
"""


def pages_by_task(storage: CrawlStorage) -> list[list[str]]:
    with closing(storage.open_table()) as db:
        job = tasks.open_job(db, "plan", "", None)
        tasks.plan_captures(db, job.id, WORKERS)
        return [
            [
                stored.capture.url
                for stored in captures.pages_of_segment(db, task.segment, task.begins, task.ends)
            ]
            for task in tasks.unfinished(db, job.id).values()
        ]


def run(work: Path, mode: str, failing: list[str]) -> tuple[float, int, int]:
    (work / "calls").write_text("")
    for url in failing:
        (work / "failing" / url.replace("/", "_")).touch()
    checkpoint_policy = [] if mode == "default" else ["--checkpoint", mode]
    usage = measure(
        [
            *GOSSAMER,
            "map",
            "job.py:work",
            "--restart",
            "--quiet",
            "--workers",
            WORKERS,
            *checkpoint_policy,
        ],
        cwd=work,
    )
    stored = sum(file.stat().st_size for file in work.glob("crawl/parquet/work/*"))
    return usage.wall, (work / "calls").stat().st_size - PAGES, stored


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, SyntheticWeb(4, PAGES) as web:
        work, rng, rows = Path(folder), random.Random(1), []
        measure([*GOSSAMER, "crawl", *web.seeds, "--delay", 0, "--workers", 1, "--quiet"], cwd=work)
        (work / "failing").mkdir()
        # A task then takes 8 s, long enough for the default to checkpoint.
        (work / "job.py").write_text(JOB.format(seconds=0.08))
        planned = pages_by_task(CrawlStorage(str(work / "crawl")))
        for share in FAILING_SHARES:
            failing = [
                rng.choice(task) for task in rng.sample(planned, round(share * len(planned)))
            ]
            results = {
                mode: run(work, mode, failing) for mode in ("none", "half", "quarter", "default")
            }
            rows += [
                (
                    f"{share:.0%}",
                    mode,
                    f"{wall:.1f} s",
                    repeated,
                    f"{stored / results['none'][2] - 1:+.1%}",
                )
                for mode, (wall, repeated, stored) in results.items()
            ]
        print_table(["Tasks failing", "mode", "time", "pages done again", "storage"], rows)


if __name__ == "__main__":
    isolate()
    main()
