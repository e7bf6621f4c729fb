"""Finish time of four unequal workers on a heavy-tailed web: uv run -m benchmarks.systems.balance"""

import os
import signal
import sys
import threading
from contextlib import closing

from support import servers
from support.program import wait_for

from benchmarks.common.fleet import follow, on_postgres
from benchmarks.common.harness import isolate, print_table
from gossamer.synthetic import SyntheticWeb

CONNECTIONS, PER_HOST, LATENCY, EVENT_AT = (2, 4, 8, 16), 4, 0.1, 15.0
SITES, PAGES = 200, 18_000
TRIALS = ("ours", "hash", "backlog", "ours, 16 joins", "ours, 8 dies")


def trial(postgres: servers.Postgres, name: str) -> tuple[object, ...]:
    baseline = "" if name.startswith("ours") else name
    with (
        on_postgres(postgres, baseline) as program,
        SyntheticWeb(SITES, PAGES, 0.8, 2000, latency=LATENCY, own_addresses=True) as web,
    ):
        program.crawl(*web.seeds, "--engine", "none", "--per-host", PER_HOST)

        def start(connections: int) -> None:
            workers.append(
                program.start(
                    "worker", "--connections", connections, "--bind", f"127.0.1.{connections}"
                )
            )

        workers, work = [], (web.pages + web.sites) * LATENCY
        for connections in CONNECTIONS[: 3 if "joins" in name else 4]:
            start(connections)
        wait_for(lambda: web.log)
        before = after = sum(CONNECTIONS)
        if "joins" in name:
            before -= 16
            threading.Timer(EVENT_AT, start, [16]).start()
        elif "dies" in name:
            after -= 8
            threading.Timer(EVENT_AT, os.killpg, [workers[2].pid, signal.SIGKILL]).start()
        moves, sent = follow(program, workers)
    times = [hit.time - web.log[0].time for hit in web.log]
    ideal = max(EVENT_AT + (work - before * EVENT_AT) / after, max(web.sizes) * LATENCY / PER_HOST)
    if "joins" in name:
        own = [
            moment for moment, hit in zip(times, web.log, strict=True) if hit.source == "127.0.1.16"
        ]
        second = round(0.85 * 16 / LATENCY)
        full = next(a for a, b in zip(own, own[second:], strict=False) if b - a <= 1)
        name += f" (at full rate after {full - EVENT_AT:.1f} s)"
    return name, f"{times[-1]:.1f}", f"{times[-1] / ideal:.2f}", moves, f"{sent:,}"


def main(names: list[str]) -> None:
    with closing(servers.Postgres()) as server:
        rows = [trial(server, name) for name in names or TRIALS]
    print_table(["Placement", "seconds", "to the ideal", "moves", "links sent"], rows)


if __name__ == "__main__":
    isolate()
    main(sys.argv[1:])
