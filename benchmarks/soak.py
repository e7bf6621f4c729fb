"""Memory, open files and the table's log through a crawl that never ends.

uv run --group peers benchmarks/soak.py [MINUTES]
"""

import statistics
import sys
import time

import psutil
from fleet import program_in_a_folder
from harness import isolate, plot, print_table

from gossamer.synthetic import SyntheticWeb


class Changing(SyntheticWeb):
    def html(self, site: int, page: int) -> bytes:
        """A third of the pages change, every 10 to 100 seconds."""
        edition = int(time.time() / (10 + page % 91)) * (page % 3 == 0)
        return super().html(site, page) + b"<p>Edition %d" % (edition % 100_000)


def soak(minutes: float) -> list[tuple[float, ...]]:
    samples = []
    with (
        program_in_a_folder() as program,
        Changing(50, 5000, latency=0.01, own_addresses=True) as web,
    ):
        flags = (
            "--forever",
            "--revisit-min",
            10,
            "--revisit-max",
            60,
            "--delay",
            0.05,
            "--workers",
            2,
            "--quiet",
        )
        launcher, began = (
            psutil.Process(program.start("crawl", *web.seeds, *flags).pid),
            time.monotonic(),
        )
        while (elapsed := time.monotonic() - began) < 60 * minutes:
            time.sleep(5)
            family = [launcher, *launcher.children()]
            memory, files = (
                sum(p.memory_info().rss for p in family),
                sum(p.num_fds() for p in family),
            )
            samples.append(
                (
                    elapsed / 60,
                    memory / 1e6,
                    files,
                    (program.dir / "table.sqlite-wal").stat().st_size / 1e6,
                )
            )
        print(f"{len(web.log):,} fetches.")
    return samples


if __name__ == "__main__":
    isolate()
    times, *columns = zip(*soak(float(sys.argv[1]) if sys.argv[1:] else 30), strict=True)
    lines = dict(
        zip(("memory of all processes (MB)", "open files", "WAL (MB)"), columns, strict=True)
    )
    sixth = len(times) // 6
    print_table(
        ["Mean by sixth of the run", *range(1, 7)],
        [
            (name, *(round(statistics.mean(line[n * sixth : (n + 1) * sixth])) for n in range(6)))
            for name, line in lines.items()
        ],
    )
    with plot("soak", "minutes", "") as axes:
        for name, line in lines.items():
            axes.plot(times, line, label=name)
