"""One site on several workers: uv run benchmarks/large_site.py [pages] [hosts]

`pages` crawls 20,000 pages of one host, with a hook that computes for 2 ms, on one worker and on two.
`hosts` crawls 100,000 hosts of one site on four workers. The server shares the machine.
"""

import sys
import tempfile
from pathlib import Path

from harness import GOSSAMER, Usage, isolate, measure, print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.large_site import COMPUTES, HOOK, LargeSite


def crawl(site: LargeSite, *flags: object) -> Usage:
    with tempfile.TemporaryDirectory() as work, site:
        Path(work, "hook.py").write_text(HOOK.format(wait=COMPUTES.format(0.002)))
        usual = ("--delay", 0, "--scope", "domain", "--allow-private", "--quiet")
        usage = measure([*GOSSAMER, "crawl", site.url(), *usual, *flags], cwd=work)
    assert len(site.fetches) == site.pages, f"only {len(site.fetches)} pages were fetched"
    return usage


def row(site: LargeSite, workers: int, *flags: object) -> list[object]:
    usage = crawl(site, "--workers", workers, *flags)
    twice = site.fetches.total() - site.pages
    seconds = (round(usage.wall, 1), round(usage.cpu, 1))
    return [f"{site.hosts:,}", workers, *seconds, usage.peak_mb, site.most_in_flight, twice]


if __name__ == "__main__":
    isolate()
    trials, rows = sys.argv[1:] or ["pages", "hosts"], []
    for workers in (1, 2) if "pages" in trials else ():
        site = LargeSite(pages=20_000, latency=0.002)
        rows.append(row(site, workers, "--per-host", 16, "--plugin", "hook.py"))
    if "hosts" in trials:
        rows.append(row(LargeSite(pages=100_000, hosts=100_000), 4))
    header = ["Hosts", "workers", "seconds", "CPU seconds", "peak MB", "most in flight", "twice"]
    print_table(header, rows)
