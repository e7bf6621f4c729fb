"""PostgreSQL as it is run in production: with failovers, limits on connections and a pooler."""

import threading
from contextlib import closing

import psycopg
import pytest
from support import servers
from support.program import wait_for
from support.server import page, reply, star

from gossamer.errors import Unavailable
from gossamer.table.db.connection import TableError
from gossamer.table.db.postgres import Postgres

READ_ONLY, WRITABLE = "SET default_transaction_read_only = on", "RESET ALL"


@pytest.fixture(scope="module")
def pooler(postgres):
    with closing(servers.PgBouncer(postgres)) as server:
        yield server


@pytest.fixture
def table(gossamer, postgres):
    url = postgres.new_database()
    gossamer.env |= {"GOSSAMER_TABLE": url, "GOSSAMER_ARCHIVE": str(gossamer.dir)}
    return url


def read_until(process, words):
    said = ""
    while words not in said:
        said += (line := process.stderr.readline())
        assert line, said
    return said


def site_that_waits(serve):
    """Its last page is answered once the event is set."""
    go_on = threading.Event()
    last = {"/0": page("/last"), "/last": lambda _: go_on.wait(25) and reply("<p>End")}
    return serve(star(5) | last), go_on


def allow_writes(postgres, table):
    """Sessions that are open stay read-only, like those on a demoted server."""
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {table.rpartition('/')[2]} {WRITABLE}")


def sessions(postgres, table, condition="true"):
    with psycopg.connect(postgres.url("postgres")) as connection:
        sql = f"SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND backend_type = 'client backend' AND {condition}"
        return connection.execute(sql, [table.rpartition("/")[2]]).fetchone()[0]


def test_a_crawl_waits_for_a_failover_at_its_start_and_in_its_middle(
    gossamer, serve, postgres, table
):
    site, go_on = site_that_waits(serve)
    postgres.alter(table, READ_ONLY)
    crawl = gossamer.start("crawl", site.url(), "--delay", 0)
    assert "waiting, as the table is unavailable" in read_until(crawl, "read-only")
    allow_writes(postgres, table)

    wait_for(lambda: "/last" in site.paths)
    postgres.alter(table, READ_ONLY)
    read_until(crawl, "pauses")
    assert gossamer.json("status")["outcome"] == "running"
    assert "name the primary" in gossamer.run("snapshot", "now", status=1).stderr
    allow_writes(postgres, table)
    read_until(crawl, "carries on")

    holds_lock = "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = 2)"
    wait_for(lambda: sessions(postgres, table, holds_lock))
    go_on.set()
    assert crawl.wait() == 0
    assert sorted(site.paths) == sorted(site.routes)


def test_a_worker_waits_for_a_free_connection_and_then_holds_one(gossamer, serve, postgres, table):
    site, go_on = site_that_waits(serve)
    name = table.rpartition("/")[2]
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{servers.PASSWORD}'")
        admin.execute(f"ALTER DATABASE {name} OWNER TO {name}")
        gossamer.env["GOSSAMER_TABLE"] = table.replace("crawler:", f"{name}:")
        gossamer.crawl(site.url(), "--engine", "none")
        admin.execute(f"ALTER ROLE {name} CONNECTION LIMIT 0")
        worker = gossamer.start("worker")
        read_until(worker, "too many connections")
        admin.execute(f"ALTER ROLE {name} CONNECTION LIMIT 5")
    wait_for(lambda: "/last" in site.paths)
    assert sessions(postgres, table) == 1
    go_on.set()
    assert worker.wait() == 0


def test_every_command_works_through_a_pooler(gossamer, serve, postgres, pooler, table):
    site, go_on = site_that_waits(serve)
    gossamer.env["GOSSAMER_TABLE"] = pooler.url(table)
    crawl = gossamer.start("crawl", site.url(), "--delay", 0)
    wait_for(lambda: "/last" in site.paths, crawl)
    worker = gossamer.start("worker")
    for url in (table, pooler.url(table)):
        with closing(Postgres.at(url)) as db:
            assert not db.become_launcher()
            wait_for(lambda: db.value("SELECT count(*) FROM leases WHERE expires > ?", 0) == 2)
    # The lock's open transaction must not keep dead rows from being vacuumed.
    lock = "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = 2)"
    wait_for(lambda: sessions(postgres, table, f"{lock} AND backend_xmin IS NULL"))
    go_on.set()
    assert (crawl.wait(), worker.wait()) == (0, 0)
    assert sorted(site.paths) == sorted(site.routes)

    (gossamer.home / "job.py").write_text("def size(page): return {'size': len(page.body)}")
    commands = ["snapshot first", "map job.py:size --workers 1", "prune --keep 1", "check --repair"]
    *_, [status], rows = gossamer.lines_of_each(
        [*map(str.split, commands), ["status"], ["sql", "select count(*) n from size"]]
    )
    assert (status["outcome"], rows) == ("complete", [{"n": 7}])


def test_queries_are_planned_for_indexes_and_prepared_only_without_a_pooler(pooler, table):
    setting, prepared = "SELECT current_setting(?)", "SELECT count(*) FROM pg_prepared_statements"
    for url, statements in ((table, 1), (pooler.url(table), 0)):
        with closing(Postgres.at(url)) as db:
            assert db.value(setting, "enable_seqscan") == "off"
            with db.transaction():
                assert db.value(setting, "enable_seqscan") == "off"
                assert db.value(prepared) == statements
            with pytest.raises(TableError, match="absent"):
                db.value(setting, "absent")
            assert db.value(setting, "jit") == "off"
    with pytest.raises(TableError, match="unsupported startup parameter"):
        Postgres.at(f"{pooler.url(table)}?options=-csearch_path%3Dother").now()


@pytest.mark.parametrize("is_pooled", [False, True], ids=["direct", "pooled"])
def test_a_servers_own_defaults_change_nothing(gossamer, serve, postgres, pooler, table, is_pooled):
    for setting in (
        *("extra_float_digits = 0", "array_nulls = off", "bytea_output = escape"),
        *("standard_conforming_strings = off", "default_transaction_isolation = serializable"),
        *("statement_timeout = '1s'", "lock_timeout = '1s'"),
    ):
        postgres.alter(table, f"SET {setting}")
    gossamer.env["GOSSAMER_TABLE"] = url = pooler.url(table) if is_pooled else table
    with closing(Postgres.at(url)) as db:
        exact = "SELECT 0.1::float8 + 0.2"
        with db.one_round_trip():
            with db.transaction(write=False):
                within = db.rows(exact)
            after = db.rows(exact)
        assert db.rows(exact) == within == after == [(0.1 + 0.2,)]
        assert db.value("SELECT current_setting('statement_timeout')") == "0"

    site = serve(star(5))
    gossamer.crawl(site.url())
    gossamer.crawl("--refresh")
    assert "Leaf" in gossamer.run("get", site.url("/3")).stdout
    gossamer.run("check", "--repair")
    assert [visit["revisit"] for visit in gossamer.lines("history", site.url())] == [False, True]
    gossamer.run("copy", url, gossamer.home / "copy")
    del gossamer.env["GOSSAMER_TABLE"], gossamer.env["GOSSAMER_ARCHIVE"]
    gossamer.crawl("--refresh", "--dir", "copy")
    assert gossamer.sql("select count(*) from pages", "--dir", "copy") == [(6,)]


def test_a_pooler_gives_up_its_sessions_on_a_demoted_server(postgres, pooler, table):
    postgres.alter(table, READ_ONLY)
    with closing(Postgres.at(pooler.url(table))) as db:
        with pytest.raises(Unavailable, match="read-only"), db.transaction():
            db.run("CREATE TABLE t ()")
        allow_writes(postgres, table)
        with db.transaction():
            db.run("CREATE TABLE t ()")
        assert db.has_table("t")


def test_a_process_that_only_reads_leaves_a_demoted_server_too(postgres, table):
    postgres.alter(table, READ_ONLY)
    with closing(Postgres.at(table)) as db:
        assert db.value("SHOW transaction_read_only") == "on"
        allow_writes(postgres, table)
        wait_for(lambda: db.value("SHOW transaction_read_only") == "off")


def test_a_conflict_with_recovery_may_pass_but_a_write_in_a_read_transaction_cannot(table):
    with closing(Postgres.at(table)) as db:
        with pytest.raises(Unavailable, match="conflict with recovery"):
            db.run("DO $$BEGIN RAISE 'conflict with recovery' USING ERRCODE = '40001'; END$$")
        with pytest.raises(TableError), db.transaction(write=False):
            db.run("CREATE TABLE t ()")
