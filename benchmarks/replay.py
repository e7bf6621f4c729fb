"""The table's costs under 128 workers that fetch nothing: uv run benchmarks/replay.py [SHARDS[:SLOWDOWN]...]

It records the checkpoints of four real workers on linked sites. Each replaying worker then commits
one recording for sites of its own, polls, and reads its inboxes, from 80 ms away. Every shard has a
server of its own, with fsync on. Two cores cannot keep the real pace of so many workers, so all
intervals are SLOWDOWN times as long. --profile lists the costliest statements.
"""

import pickle
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import psycopg
from fleet import Distance, cpu_of, on_postgres, program_in_a_folder, servers, wait_for
from harness import isolate, print_table

from gossamer.frontier.journal import Batch
from gossamer.model.counters import Counters
from gossamer.placement.loads import Load, SiteLoad
from gossamer.storage.segments import SegmentAppend, segment_ids
from gossamer.synthetic import SyntheticWeb
from gossamer.table import meta
from gossamer.table.cluster import claims, leases, polling
from gossamer.table.cluster.registry import Heartbeat, WorkerLocation
from gossamer.table.crawl import loading
from gossamer.table.crawl.commit import Committer, commit, gained_by
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.shards import outbox
from gossamer.table.shards.routes import Routes
from gossamer.web.rules.scope import unseeded_site_verdict
from gossamer.web.urls.sites import site_id
from gossamer.worker.sync.checkpoints import CHECKPOINT_SECONDS
from gossamer.worker.sync.poller import _HEARTBEAT_SECONDS, _POLL_SECONDS
from gossamer.worker.sync.shard_tasks import _SEND_SECONDS

WORKERS, RECORDED_WORKERS, RECORDED_SITES, ROUND_TRIP, SLOWDOWN = 128, 4, 32, 0.08, 8
RECORDED_BATCHES, WARM_BATCHES, MEASURED_SECONDS, POLLING_SECONDS = 16, 2, 16, 5
IS_PROFILED = "--profile" in sys.argv
SETTINGS = ["fsync=on", "max_connections=300", "shared_buffers=512MB", "max_wal_size=4GB"]
PROFILING = ["shared_preload_libraries=pg_stat_statements", "pg_stat_statements.track=all"]
PROFILE = (
    "SELECT round(total_exec_time), calls, shared_blks_hit / calls, left(regexp_replace(query, '^PREPARE .*? AS |\\s+?', ' ', 'g'), 150)"
    " FROM pg_stat_statements ORDER BY 1 DESC LIMIT 20"
)
ACTIVITY = (
    "SELECT state = 'active', wait_event_type, wait_event FROM pg_stat_activity"
    " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
)
SIZES = (
    "SELECT pg_current_wal_insert_lsn() - '0/0', sum(pg_total_relation_size(relid))"
    " FROM pg_stat_user_tables"
)

Recording = list[tuple[Batch, list[SegmentAppend]]]


def record() -> list[Recording]:
    with (
        closing(servers.Postgres()) as postgres,
        on_postgres(postgres, "record") as program,
        SyntheticWeb(RECORDED_SITES, 200_000, 0, 2000, latency=0.08, own_addresses=True) as web,
    ):
        program.crawl(*web.seeds, "--engine", "none", "--per-host", 1)
        for _ in range(RECORDED_WORKERS):
            program.start("worker")
        found: list[Recording] = []
        while len(found) < RECORDED_WORKERS or min(map(len, found)) < RECORDED_BATCHES:
            mark = len(web.log)
            wait_for(lambda mark=mark: len(web.log) > mark + 500)
            found = [list(_read(file)) for file in sorted(program.home.glob("batches-*"))]
        return found


def _read(path: Path) -> Iterator[tuple[Batch, list[SegmentAppend]]]:
    with path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
        while True:
            if (checkpoint := pickle.load(file))[0].sites:
                yield checkpoint


class Replayer:
    """One worker's calls on the table."""

    def __init__(self, storage: CrawlStorage, shard: int, sites: list[str]) -> None:
        self.whole, self.sites, location = storage.open_table(), sites, WorkerLocation()
        self.db, self.settings = self.whole.shard(shard), meta.settings(self.whole)
        self.lease = leases.open_lease(self.whole, location, storage.archive, shard)
        routes = Routes(self.db.first_shard)
        self._committer = Committer(self.lease, location, storage.archive, self.settings, routes)
        self._inboxes = dict.fromkeys(map(site_id, sites), (0, 0))
        claims.claim_sites(self.db, self.lease, location.region, "", list(self._inboxes))
        self.script: Recording = []
        self.polls = self.commits = self.urls = self._changes_since = self._viewed_at = 0
        self._last: polling.PollResult | None = None
        self.committed = self._reported = Counters()

    def rename(self, recording: Recording, names: dict[int, str]) -> None:
        ids = {old: site_id(name) for old, name in names.items()}
        segment = segment_ids(self.lease).start
        for batch, appends in recording:
            renamed = replace(
                batch,
                sites=[c._replace(site=ids[c.site], released=False) for c in batch.sites],
                captures=[c._replace(site=ids[c.site], segment=segment) for c in batch.captures],
                changes=[c._replace(site=ids[c.site]) for c in batch.changes],
                refusals=[r._replace(site=ids[r.site]) for r in batch.refusals],
                site_links={(ids[a], ids[b]) for a, b in batch.site_links},
                outgoing={names[site_id(name)]: found for name, found in batch.outgoing.items()},
            )
            self.script.append((renamed, [replace(a, segment=segment) for a in appends[:1]]))

    def commit(self) -> None:
        batch, appends = self.script[self.commits]
        batch.sites = [c._replace(last_inbox_batch=self._inboxes[c.site]) for c in batch.sites]
        commit(self.db, self._committer, self.commits + 1, batch, appends)
        self.commits += 1
        self.urls += sum(len(change.urls) for change in batch.sites)
        self.committed += gained_by(batch.sites)

    def poll(self) -> None:
        has_heartbeat = self.polls % round(_HEARTBEAT_SECONDS / _POLL_SECONDS) == 0
        request = polling.PollRequest(
            region=self._committer.location.region,
            changes_since=self._changes_since,
            heartbeat=Heartbeat(Load(sites=len(self.sites))) if has_heartbeat else None,
            site_loads=[SiteLoad(site, 1000, 0.08, 80) for site in self._inboxes],
            committed=None if self.committed == self._reported else self.committed,
            permits=0,
            permits_granted=0,
            locks_to_request=[],
            locks_to_release=[],
            free_sites=256,
        )
        age = (self.polls - self._viewed_at) * _POLL_SECONDS
        recent = self._last if self._last and age < self._last.stays_recent_for else None
        result = self._last = polling.poll(self.db, self.lease, self.settings, request, recent)
        if recent is None:
            # The first view is given a random age, or all workers would renew theirs together.
            self._viewed_at = self.polls - (0 if self.polls else random.randrange(25))
        self._changes_since, self._reported = result.checkpoint, self.committed
        self.polls += 1
        if cursors := {site: self._inboxes[site] for site in map(site_id, result.changed_sites)}:
            for site, read in zip(
                cursors,
                loading.read_inboxes(
                    self.db, [loading.InboxQuery(*asked) for asked in cursors.items()]
                ),
                strict=True,
            ):
                self._inboxes[site] = read.last_batch

    def run(self, slowdown: float, stop: threading.Event, *, commits: bool) -> None:
        """As in a worker's loop, a poll follows each checkpoint."""
        interval, pause = CHECKPOINT_SECONDS * slowdown, random.random()
        commit_at = time.monotonic() + pause * interval if commits else float("inf")
        poll_at = time.monotonic() + pause * _POLL_SECONDS * slowdown
        while not stop.wait(min(commit_at, poll_at) - time.monotonic()):
            if (now := time.monotonic()) >= commit_at:
                commit_at = now + interval
                self.commit()
            poll_at = time.monotonic() + _POLL_SECONDS * slowdown
            self.poll()


def send_outbox(storage: CrawlStorage, shard: int, slowdown: float, stop: threading.Event) -> None:
    with closing(storage.open_shards()) as db:
        unseeded = unseeded_site_verdict(meta.settings(db))
        while not stop.wait(_SEND_SECONDS * slowdown):
            for target in outbox.targets(db.shard(shard), db.routes):
                outbox.send(db, db.routes, db.shard(shard), target, unseeded)


def hire(storage: CrawlStorage, names: list[str], recordings: list[Recording]) -> list[Replayer]:
    """Workers replay in teams that link to each other. A team's members are on random shards."""
    with closing(storage.open_table()) as db:
        shard_of, shards = db.shards_of(map(site_id, names)), db.shards()
        each, places = WORKERS // len(shards), []
        for shard in shards:
            own = [name for name in names if shard_of[site_id(name)] is shard]
            places += [(shard.shard_number, own[n::each]) for n in range(each)]
    random.Random(1).shuffle(places)
    with ThreadPoolExecutor(4) as pool:
        workers = list(pool.map(lambda place: Replayer(storage, *place), places))
    held = [sorted({c.site for batch, _ in one for c in batch.sites}) for one in recordings]
    for start in range(0, WORKERS, len(recordings)):
        team = workers[start : start + len(recordings)]
        renamed = {
            old: worker.sites[at]
            for worker, sites in zip(team, held, strict=True)
            for at, old in enumerate(sites)
        }
        for worker, recording in zip(team, recordings, strict=True):
            worker.rename(recording, renamed)
    return workers


class Meter:
    """Watches the servers of all shards. Its own sessions' CPU time is left out."""

    def __init__(self, postgres: list[servers.Postgres], watchers: list[psycopg.Connection]):
        self._postgres, self._watchers = postgres, watchers

    def cpu(self) -> list[float]:
        pairs = zip(self._postgres, self._watchers, strict=True)
        return [cpu_of(server.process.pid) - cpu_of(own.info.backend_pid) for server, own in pairs]

    def totals(self, workers: list[Replayer]) -> Counter[str]:
        sizes = [watcher.execute(SIZES).fetchone() for watcher in self._watchers]
        return Counter(
            seconds=time.monotonic(),
            cpu=sum(cpu := self.cpu()),
            first_cpu=cpu[0],
            wal=int(sum(wal for wal, _ in sizes)),
            table=int(sum(table for _, table in sizes)),
            pages=sum(worker.committed.captures for worker in workers),
            known=sum(worker.committed.known for worker in workers),
            urls=sum(worker.urls for worker in workers),
            commits=sum(worker.commits for worker in workers),
            polls=sum(worker.polls for worker in workers),
        )

    def measure(self, workers: list[Replayer], seconds: float) -> Counter[str]:
        before, seen = self.totals(workers), Counter()
        while time.monotonic() < before["seconds"] + seconds:
            for watcher in self._watchers:
                rows = watcher.execute(ACTIVITY).fetchall()
                waits = [wait or "" for is_active, wait, _ in rows if is_active]
                seen.update(f"Lock {event}" for _, wait, event in rows if wait == "Lock")
                seen.update(waits, backends=len(rows), active=len(waits))
                seen.update(samples=1, samples_with_a_lock=int("Lock" in waits))
            time.sleep(0.02 * len(self._watchers))
        return seen + (self.totals(workers) - before)


def trial(recordings: list[Recording], shards: int, slowdown: int = SLOWDOWN) -> dict[str, str]:
    with ExitStack() as stack:
        postgres = [
            stack.enter_context(closing(servers.Postgres(*SETTINGS, *PROFILING * IS_PROFILED)))
            for _ in range(shards)
        ]
        proxies = [stack.enter_context(closing(Distance(one.port, 0))) for one in postgres]
        direct = [one.new_database() for one in postgres]
        table, *others = (far.url(url) for far, url in zip(proxies, direct, strict=True))
        program = stack.enter_context(program_in_a_folder())
        program.env |= {"GOSSAMER_TABLE": table, "GOSSAMER_ARCHIVE": str(program.dir)}
        names = [f"site-{n}.test" for n in range(2 * WORKERS * RECORDED_SITES // RECORDED_WORKERS)]
        program.crawl(*(f"http://{name}/" for name in names), "--engine", "none")
        for url in others:
            program.run("shard", "add", url)
        storage = CrawlStorage("", table, str(program.dir))
        workers = hire(storage, names, recordings)
        for worker in workers:
            stack.callback(worker.whole.close)
        watchers = [stack.enter_context(psycopg.connect(url, autocommit=True)) for url in direct]
        meter, pool = Meter(postgres, watchers), ThreadPoolExecutor(WORKERS + shards)

        def phase(seconds: float, *, commits: bool) -> Counter[str]:
            stop = threading.Event()
            jobs = [pool.submit(w.run, slowdown, stop, commits=commits) for w in workers]
            senders = range(1, shards + 1) if others and commits else ()
            jobs += [pool.submit(send_outbox, storage, n, slowdown, stop) for n in senders]
            try:
                time.sleep(2)
                if IS_PROFILED and commits:
                    watchers[0].execute("CREATE EXTENSION pg_stat_statements")
                    watchers[0].execute("SELECT pg_stat_statements_reset()")
                return meter.measure(workers, seconds)
            finally:
                stop.set()
                for job in jobs:
                    job.result()

        # The first batches fill each session's caches, which a long crawl does only once.
        for worker in workers * WARM_BATCHES:
            worker.commit()
            worker.poll()
        for proxy in proxies:
            proxy.set_round_trip(ROUND_TRIP)
        # The recording must not run out.
        left = min(len(worker.script) for worker in workers) - WARM_BATCHES - 1
        busy = phase(min(MEASURED_SECONDS, left * CHECKPOINT_SECONDS * slowdown - 3), commits=True)
        if IS_PROFILED:
            print_table(["ms", "calls", "blocks", "statement"], watchers[0].execute(PROFILE))
        idle = phase(POLLING_SECONDS, commits=False)
        stored = workers[0].whole.total("SELECT count(*) FROM captures")
        assert stored == sum(worker.committed.captures for worker in workers)
    return {
        "Shards": str(shards),
        "times slower than real workers": str(slowdown),
        "pages a second": f"{busy['pages'] / busy['seconds']:,.0f}",
        "pages in a checkpoint": f"{busy['pages'] / busy['commits']:.0f}",
        "URLs written for a page": f"{busy['urls'] / busy['pages']:.1f}",
        "new URLs for a page": f"{busy['known'] / busy['pages']:.1f}",
        "polls for each checkpoint": f"{busy['polls'] / busy['commits']:.1f}",
        "waits for a lock, of all backends' samples": f"{busy['Lock'] / busy['backends']:.2%}",
        "of active backends' samples": f"{busy['Lock'] / busy['active']:.2%}",
        "those locks": ", ".join(f"{k[5:]} {n}" for k, n in busy.items() if k.startswith("Lock ")),
        "samples in which any backend waits": f"{busy['samples_with_a_lock'] / busy['samples']:.2%}",
        "waits for an LWLock, of active backends": f"{busy['LWLock'] / busy['active']:.2%}",
        "PostgreSQL's CPU for a page, with polls": f"{1000 * busy['cpu'] / busy['pages']:.3f} ms",
        "the first shard's part of it": f"{busy['first_cpu'] / busy['cpu']:.0%}",
        "WAL for a page": f"{busy['wal'] / busy['pages']:,.0f} bytes",
        "tables and indexes for a page": f"{busy['table'] / busy['pages']:,.0f} bytes",
        "CPU for a poll, on all shards": f"{1000 * idle['cpu'] / idle['polls']:.2f} ms",
        "CPU for a poll, on the first shard": f"{1000 * idle['first_cpu'] / idle['polls']:.2f} ms",
    }


if __name__ == "__main__":
    isolate()
    recorded = record()
    chosen = [word for word in sys.argv[1:] if word != "--profile"] or ["1", "4"]
    results = [trial(recorded, *map(int, word.split(":"))) for word in chosen]
    print(f"Replayed, with no fetching: {WORKERS} workers, {1000 * ROUND_TRIP:.0f} ms away")
    header, *lines = ([name, *(result[name] for result in results)] for name in results[0])
    print_table(header, lines)
