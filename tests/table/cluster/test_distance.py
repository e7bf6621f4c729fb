"""Workers that are far from the table, frozen or cut off, and that write to it at the same time."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import pairwise

import psycopg
import pytest
from support.distance import Distance
from support.program import wait_for

from gossamer.frontier.journal import Batch, SiteChange
from gossamer.frontier.stored import SavedState
from gossamer.model.captures import Capture, Change
from gossamer.model.counters import Counters
from gossamer.model.sites import HostState
from gossamer.model.urls import Link, Url
from gossamer.placement import shared_addresses
from gossamer.placement.loads import Load, SiteLoad, WorkerLoad
from gossamer.synthetic import SyntheticWeb
from gossamer.table import meta, tasks
from gossamer.table.cluster import claims, leases, polling
from gossamer.table.cluster.registry import DEFAULT_REGION, Heartbeat, WorkerLocation
from gossamer.table.crawl.commit import Committer, commit
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db.connection import TableUnavailable
from gossamer.table.history import feed
from gossamer.table.shards.locator import ShardLocator
from gossamer.web.urls.sites import site_id

NAMES = [f"site-{number}.test" for number in range(100)]
MAX_PAGES = 500


@pytest.fixture
def table(gossamer, postgres):
    url = postgres.new_database()
    gossamer.env |= {"GOSSAMER_TABLE": url, "GOSSAMER_ARCHIVE": str(gossamer.dir)}
    return url


@pytest.fixture
def far(postgres):
    with closing(Distance(postgres.port, 0)) as proxy:
        yield proxy


@pytest.fixture
def join(gossamer, table):
    """Starts a crawl without workers, and returns a function that adds one."""
    seeds = (f"http://{name}/" for name in NAMES)
    gossamer.crawl(*seeds, "--engine", "none", "--ip-delay", 1, "--max-pages", MAX_PAGES)
    with ExitStack() as stack:
        yield lambda url=table: stack.enter_context(closing(Worker(url)))


class Worker:
    """Makes a worker's calls on the table, for pages that it has not fetched."""

    def __init__(self, url):
        self.db = db = CrawlStorage("", url).open_table().shards.first
        self.lease, self.settings = leases.open_lease(db), meta.settings(db)
        self._committer = Committer(
            self.lease, WorkerLocation(), "", self.settings, ShardLocator(db)
        )
        self.commits = self.permits = 0

    def claim(self, names):
        sites = list(map(site_id, names))
        return claims.claim_sites(self.db, self.lease, DEFAULT_REGION, "", sites)

    def commit(self, names, links_to=NAMES[-1]):
        """A page of each site, with a link to another."""
        batch, key = Batch(), self.commits + 1
        for name in names:
            site, url, host = site_id(name), f"http://{name}/{key}", HostState(0, f"http://{name}")
            batch.sites.append(
                SiteChange(
                    *(site, Counters(fetched=1, captures=1), [(host, Url(url, key), 0.0)], [host]),
                    *([], SavedState(), (0, 0), True, False, None, None),
                )
            )
            batch.captures.append(
                Capture(
                    site, key, url, 0, 1.0, 200, "text/html", 1, b"", 0, *[None] * 3, 1, 0, *[1] * 4
                )
            )
            batch.changes.append(Change(site, key, url, "new", 1.0))
            batch.site_links.add((site, site_id(links_to)))
            batch.outgoing[links_to].append(Link(f"http://{links_to}/{name}", site))
        commit(self.db, self._committer, key, batch, [])
        self.commits = key

    def poll(self, permits=0, request=(), release=(), recent=None):
        asked = polling.PollRequest(
            *(DEFAULT_REGION, 0, Heartbeat(), [], None, permits, self.permits),
            *(list(request), list(release), 1000),
        )
        result = polling.poll(self.db, self.lease, self.settings, asked, recent)
        self.permits += result.permits
        return result

    def close(self):
        self.db.close()


def changed_urls(db, after=0):
    entries, cursor = feed.read(db, after, 0)
    return [entry.url for entry in entries], cursor


def test_round_trips_do_not_grow_with_the_number_of_sites(join, far, table):
    worker = join(far.url(table))

    def trips(call, *arguments):
        before = far.round_trips
        call(*arguments)
        return far.round_trips - before

    worker.commit(worker.claim(NAMES[:1]) and NAMES[:1])  # it learns the columns' types
    for names in (NAMES[1:3], NAMES[3:90]):
        assert trips(worker.claim, names) == 2
        assert trips(worker.commit, names) == 2
        assert trips(worker.poll, 10, names) == 1
    assert len(changed_urls(worker.db)[0]) == 90


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_a_checkpoint_that_stops_halfway_holds_up_nobody(join, far, table, is_cut_off):
    frozen, other = join(far.url(table)), join()
    frozen.claim(NAMES[:90])
    other.claim(NAMES[90:91])
    backend = frozen.db.value("SELECT pg_backend_pid()")
    far.stall(30_000)  # more than its reads, and less than its writes
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(frozen.commit, NAMES[:90])
        try:
            wait_for(lambda: far.held_bytes)
            assert not other.db.rows("SELECT 1 FROM pg_locks WHERE pid = ?", backend)
            other.commit(NAMES[90:91], links_to=NAMES[0])
            other.db.sealing.seal(wait=True)
            assert changed_urls(other.db)[0] == [f"http://{NAMES[90]}/1"]
        finally:
            if is_cut_off:
                far.cut()
            far.resume()
    if is_cut_off:
        assert isinstance(sending.exception(), TableUnavailable)
        frozen.commit(NAMES[:90])
    other.db.sealing.seal(wait=True)
    assert sorted(changed_urls(other.db)[0]) == sorted(f"http://{name}/1" for name in NAMES[:91])


def test_readers_miss_nothing_when_lower_ids_commit_later(join, table):
    slow, fast, reader = join(), join(), join().db
    slow.claim(NAMES[:1])
    fast.claim(NAMES[1:2])
    job = tasks.open_job(reader, "titles", "", None)

    def read(after):
        reader.sealing.seal(wait=True)
        tasks.plan_captures(reader, job.id, 1)
        planned = sum(task.pages for task in tasks.unfinished(reader, job.id).values())
        return planned, *changed_urls(reader, after)

    with ThreadPoolExecutor(1) as pool, psycopg.connect(table) as blocker:
        # The slow checkpoint draws its ids, and then has to wait for its site's row.
        blocker.execute("SELECT 1 FROM sites WHERE name = %s FOR UPDATE", NAMES[:1])
        waiting = pool.submit(slow.commit, NAMES[:1])
        wait_for(lambda: reader.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
        fast.commit(NAMES[1:2])
        assert reader.column("SELECT url FROM captures") == [f"http://{NAMES[1]}/1"]
        _, early, cursor = read(0)
    waiting.result()
    planned, late, _ = read(cursor)
    assert early + late == [f"http://{name}/1" for name in NAMES[:2]]
    assert planned == 2


def test_concurrent_requests_never_give_an_address_two_holders(join):
    holders = {"192.0.2.1": [], "192.0.2.2": []}

    def take_turns(worker):
        turns, most = Counter(), 0
        result = worker.poll(request=holders)
        while min(turns[address] for address in holders) < 25:
            held = holders.keys() - result.ip_locks.others_ahead
            for address in held:
                holders[address].append(worker)
            time.sleep(0.002)
            for address in held:
                most = max(most, len(holders[address]))
                holders[address].remove(worker)
            turns.update(held)
            result = worker.poll(request=sorted(held), release=sorted(held))
        worker.poll(release=holders)
        return most

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(take_turns, [join() for _ in range(4)])) == {1}


def test_concurrent_requests_get_exactly_the_pages_of_the_limit(join):
    def take_all(worker):
        while worker.poll(permits=7).permits:
            pass
        return worker.permits

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(take_all, [join() for _ in range(6)])) == MAX_PAGES


def test_a_brief_poll_reads_the_other_workers_only_to_divide_free_sites(join):
    worker = join()
    recent, newcomer = worker.poll(), join()
    assert newcomer.lease in worker.poll(recent=recent).workers
    newcomer.claim(NAMES)
    assert list(worker.poll(recent=recent).workers) == [worker.lease]
    assert worker.poll().other_busy_workers == 1


def test_sites_of_one_address_gather_on_one_worker_if_it_can_serve_them():
    def owners_after_a_round(connections):
        owner = {site: site // 4 for site in range(16)}
        workers = [
            WorkerLoad(
                *(lease, "", Load(connections, sites=4, pages=400, work=80)),
                [SiteLoad(s, 100, 0.2, 20, address=1 + s % 4) for s in owner if owner[s] == lease],
            )
            for lease in range(4)
        ]
        for move in shared_addresses.plan_moves(workers, "fair", 0.01):
            assert owner[move.site] == move.source
            owner[move.site] = move.target
        return owner

    gathered = owners_after_a_round(connections=8)
    assert len({(site % 4, lease) for site, lease in gathered.items()}) == 4
    assert set(gathered.values()) == set(range(4))
    assert owners_after_a_round(connections=2) == {site: site // 4 for site in range(16)}


def test_a_worker_says_so_when_the_table_does_not_answer(gossamer, far, table):
    with SyntheticWeb(1, 10_000, latency=0.1) as web:
        gossamer.crawl(*web.seeds, "--engine", "none")
        worker = gossamer.start("worker", "--table", far.url(table), "--quiet")
        wait_for(lambda: web.log, worker)
        far.stall()
        assert "waits, as the table has not answered" in worker.stderr.readline()
        far.resume()
        assert "carries on" in worker.stderr.readline()


def test_a_far_crawl_of_one_address_ends_whole_and_loses_no_lease(gossamer, far, table):
    with SyntheticWeb(6, 90, page_size=1000, latency=0.02) as web:
        gossamer.crawl(*web.seeds, "--engine", "none", "--ip-delay", 0.05)
        far.set_round_trip(0.08)
        workers = [gossamer.start("worker", "--table", far.url(table)) for _ in range(3)]
        assert [worker.wait() for worker in workers] == [0, 0, 0]
    pages = [web.url(site, page) for site in range(6) for page in range(web.sizes[site])]
    assert sorted(gossamer.captured()) == sorted(pages)
    # The log's times are only as fine as the kernel's tick.
    assert min(b - a for a, b in pairwise(sorted(hit.time for hit in web.log))) > 0.04
    # Counting leases would not do, as a worker that runs out of work may end and start again.
    for errors in (worker.stderr.read() for worker in workers):
        assert " ends: " not in errors and "died" not in errors, errors


def test_a_rollback_takes_no_round_trip_for_each_page(gossamer, table, far):
    with SyntheticWeb(2, 600, page_size=500) as web:
        gossamer.crawl(*web.seeds, "--engine", "none")
        gossamer.run("snapshot", "empty")
        gossamer.crawl("--workers", 1)
    gossamer.env["GOSSAMER_TABLE"] = far.url(table)
    gossamer.run("rollback", "empty")
    assert 0 < far.round_trips < 300
    assert Counter(e["change"] for e in gossamer.lines("changes")) == {"new": 600, "gone": 600}
