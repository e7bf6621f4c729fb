"""Workers far from the table: uv run benchmarks/distance.py [TRIAL...]

Each site takes one request at a time and answers in 200 ms, and a worker has 8 connections. A trial
can be given round trips in ms and numbers of workers, as in `scaling:1,80:8`.
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import psycopg
from fleet import Distance, Names, Site, program_in_a_folder, servers, wait_for
from harness import isolate, print_table

from gossamer.synthetic import Hit, SyntheticWeb

SITES, LATENCY, CONNECTIONS = 32, 0.2, 8
SETTLING_SECONDS, MEASURED_SECONDS = 3, 5
PAGE_LIMIT = 1000


class Run(NamedTuple):
    log: list[Hit]
    rates: Counter[str]  # new pages a second, by the worker's address
    first_page: float  # seconds after the workers were started
    longest_pause: float
    leases_lost: int

    @property
    def rate(self) -> float:
        return self.rates.total()


class SharedHosting(SyntheticWeb):
    """Linked sites, several to an IP address."""

    def host(self, site: int) -> str:
        return f"site-{site}.test"


def separate_sites(sites: int = SITES) -> SyntheticWeb:
    return SyntheticWeb(sites, 2000 * sites, 0, 2000, 20, 1, LATENCY, own_addresses=True)


@contextmanager
def shared_hosting(addresses: int) -> Iterator[tuple[SyntheticWeb, Names]]:
    web = SharedHosting(SITES, 2000 * SITES, 0, 2000, latency=LATENCY)

    def answer(request) -> bytes:
        arrived = request.time - time.time() + time.monotonic()
        response, delay = web.answer(request.head.encode(), "", arrived)
        time.sleep(delay)
        return response

    with ExitStack() as stack:
        names = stack.enter_context(closing(Names()))
        for number in range(addresses):
            routes = dict.fromkeys(("*", "/robots.txt", "/sitemap.xml"), answer)
            server = stack.enter_context(
                closing(Site(routes, f"127.3.0.{number + 1}", port=web.port))
            )
            web.port = server.port
            names.table |= {web.host(s): server.address for s in range(number, SITES, addresses)}
        yield web, names


def crawl(
    postgres: servers.Postgres,
    web: SyntheticWeb,
    distances: Sequence[int],
    *flags: object,
    seconds: float | None = MEASURED_SECONDS,
    settling: float = SETTLING_SECONDS,
) -> Run:
    """Runs a worker at each distance. With no `seconds`, it measures the crawl to its end."""
    with ExitStack() as stack:
        proxies = {
            ms: stack.enter_context(closing(Distance(postgres.port, ms / 1000)))
            for ms in set(distances)
        }
        program = stack.enter_context(program_in_a_folder(may_fork=True))
        table = postgres.new_database()
        program.env |= {"GOSSAMER_TABLE": table, "GOSSAMER_ARCHIVE": str(program.dir)}
        program.crawl(*web.seeds, "--engine", "none", "--per-host", 1, *flags)
        started = time.monotonic()
        workers = [
            program.start(
                *("worker", "--table", proxies[ms].url(table), "--connections", CONNECTIONS),
                *("--bind", f"127.0.1.{number}"),
            )
            for number, ms in enumerate(distances, 1)
        ]
        first = wait_for(lambda: [hit for hit in web.log if hit.page is not None])[0].time
        with psycopg.connect(table, autocommit=True) as db:
            if seconds:
                joined = "SELECT count(heartbeat) FROM leases"
                wait_for(lambda: db.execute(joined).fetchone()[0] >= len(workers))
                begin = time.monotonic() + settling
                time.sleep(settling + seconds)
                end = begin + seconds
                assert all(worker.poll() is None for worker in workers)
            else:
                assert not any(worker.wait() for worker in workers)
                begin, end = first, web.log[-1].time
            # A worker that loses its lease is started again with a new one.
            lost = db.execute("SELECT last_lease FROM crawl").fetchone()[0] - len(workers)
    earliest = {(hit.site, hit.page): hit for hit in reversed(web.log) if hit.page is not None}
    hits = [hit for hit in earliest.values() if begin <= hit.time <= end]
    rates = Counter()
    for hit in hits:
        rates[hit.source] += 1 / (end - begin)
    pause = max(b - a for a, b in pairwise(sorted([begin, *(hit.time for hit in hits), end])))
    return Run(web.log, rates, first - started, pause, max(lost, 0))


def compare(
    title: str,
    run: Callable[[list[int]], Run],
    distances: Sequence[int],
    fleets: Sequence[int],
    **more: Callable[[Run], object],
) -> None:
    def rows() -> Iterator[tuple[object, ...]]:
        for workers in fleets:
            nearest = None
            for ms in distances:
                done = run([ms] * workers)
                nearest = nearest or done.rate
                yield (
                    *(workers, f"{ms} ms", f"{done.rate:.0f}", f"{done.rate / nearest:.0%}"),
                    *(f"{done.first_page:.1f} s", f"{done.longest_pause:.1f} s", done.leases_lost),
                    *(column(done) for column in more.values()),
                )

    print(title)
    header = "Workers,round trip,pages a second,of the nearest,first page,longest pause,leases lost"
    print_table([*header.split(","), *(name.replace("_", " ") for name in more)], rows())


def scaling(postgres: servers.Postgres, distances=(1, 20, 80, 250), fleets=(1, 2, 4, 8)) -> None:
    def run(workers: list[int]) -> Run:
        with separate_sites() as web:
            return crawl(postgres, web, workers)

    compare(f"{SITES} separate sites", run, distances, fleets)


def shared(
    addresses: int, ip_delay: float, postgres: servers.Postgres, distances=(1, 80), fleets=(8,)
) -> None:
    def run(workers: list[int]) -> Run:
        with shared_hosting(addresses) as (web, names):
            flags = ("--dns", names.address, "--allow-private", "--ip-delay", ip_delay)
            # Placement needs a few rounds to gather the sites of each address.
            return crawl(postgres, web, workers, *flags, seconds=8, settling=14)

    def shortest_gap(done: Run) -> str:
        times = defaultdict(list)
        for hit in done.log:
            times[hit.site % addresses].append(hit.time)
        return f"{min(b - a for own in times.values() for a, b in pairwise(sorted(own))):.4f} s"

    allowed = min(addresses / ip_delay, SITES / LATENCY)
    title = f"{SITES} linked sites on {addresses} addresses; --ip-delay {ip_delay} allows {allowed:.0f} pages a second"
    compare(title, run, distances, fleets, shortest_gap_at_an_address=shortest_gap)


def limit(postgres: servers.Postgres, distances=(1, 250), fleets=(8,)) -> None:
    def run(workers: list[int]) -> Run:
        with separate_sites() as web:
            return crawl(postgres, web, workers, "--max-pages", PAGE_LIMIT, seconds=None)

    def fetched(done: Run) -> str:
        pages = [(hit.site, hit.page) for hit in done.log if hit.page is not None]
        return f"{len(set(pages))} in {len(pages)} fetches"

    compare(f"A whole crawl with --max-pages {PAGE_LIMIT}", run, distances, fleets, pages=fetched)


def straggler(postgres: servers.Postgres, distances=(1, 250), fleets=(4,)) -> None:
    """There are sites for every connection, so the added worker takes no work from the others."""
    rows = []
    for near in fleets:
        for ms in distances:
            with separate_sites(3 * CONNECTIONS * (near + 1)) as web:
                done = crawl(postgres, web, [1] * near + [ms])
            own = done.rates[f"127.0.1.{near + 1}"]
            rows.append(
                (near, f"{ms} ms", f"{done.rate - own:.1f}", f"{own:.1f}", done.leases_lost)
            )
    header = ["Near workers", "one more at", "their pages a second", "its own", "leases lost"]
    print_table(header, rows)


TRIALS = {
    "scaling": scaling,
    "tight": partial(shared, 8, 0.1),
    "loose": partial(shared, 8, 0.01),
    "crowded": partial(shared, 1, 0.02),  # more than one worker can serve, so its lock goes round
    "limit": limit,
    "straggler": straggler,
}

if __name__ == "__main__":
    isolate()
    with closing(servers.Postgres()) as table_server:
        for trial in sys.argv[1:] or TRIALS:
            name, *lists = trial.split(":")
            TRIALS[name](table_server, *([*map(int, one.split(","))] for one in lists))
