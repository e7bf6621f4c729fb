"""A crawl that a release stored opens whole, gives the same answers, and resumes."""

import sqlite3
import time
from contextlib import closing

import pytest
from support import released
from support.released import without_new_fields
from support.server import Site

from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db import meta, schema
from gossamer.table.history import snapshots
from gossamer.web.urls.keys import KEY_VERSION


@pytest.fixture
def release_answers(gossamer, on_either_table):
    """Unpacks the crawl of format 1, and gives what that release said of it."""
    answers = released.unpack(1, gossamer.dir)
    if table := gossamer.env.get("GOSSAMER_TABLE"):
        (gossamer.dir / "table.sqlite").unlink()
        released.restore(1, table, str(gossamer.dir))
    return answers


def test_a_crawl_of_format_1_gives_the_same_answers(gossamer, release_answers):
    assert without_new_fields(released.answers(gossamer), release_answers) == release_answers
    gossamer.assert_archive_is_sound()


# One test for both tables, as only one server can listen at the address in the stored URLs.
def test_a_crawl_of_format_1_resumes_and_rolls_back(gossamer, postgres):
    site = Site(released.routes(2), released.ADDRESS, port=released.PORT)
    try:
        for folder, table in (("embedded", ""), ("shared", postgres.new_database())):
            gossamer.dir = gossamer.home / folder
            then = released.unpack(1, gossamer.dir)
            gossamer.env |= {"GOSSAMER_DIR": str(gossamer.dir), "GOSSAMER_TABLE": table}
            if table:
                released.restore(1, table, str(gossamer.dir))
            site.log.clear()
            resume_and_roll_back(gossamer, site, then)
    finally:
        site.close()


def resume_and_roll_back(gossamer, site, then):
    gossamer.crawl("--max-pages", "none")
    assert sorted(site.paths) == released.LATE_PAGES[2:]
    assert {request.header("Cookie") for request in site.log} == {"visitor=1"}
    assert gossamer.json("status")["complete"]
    news = site.url("/docs/news")
    assert gossamer.lines("history", news) == then[f"history {news}"]
    (gossamer.home / "job.py").write_text(released.JOB)
    assert gossamer.json("map", "job.py:lengths")["pages"] == 4
    urls = released.QUERIES[3]
    assert gossamer.lines("sql", urls, "--at", "first") == then[f"sql {urls} --at first"]
    gossamer.run("rollback", "first")
    assert gossamer.lines("sql", urls) == then[f"sql {urls} --at first"]
    gossamer.run("check")


def layout_of(storage):
    with closing(storage.open_table(create=True)) as db:
        snapshots.take(db, "with-old-rows")
        tables = [name for t in schema.TABLES for name in (t, f"old_{t}") if db.has_table(name)]
        indexes = db.column(
            "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND indexdef NOT LIKE '%UNIQUE%'"
            if storage.table
            else "SELECT replace(sql, '\"', '') FROM sqlite_master WHERE type = 'index' AND sql > ''"
        )
        return {table: sorted(db.columns_of(table)) for table in tables}, sorted(indexes)


def test_an_upgraded_table_has_the_layout_of_a_new_one(gossamer, release_answers, request):
    table, folder = gossamer.env.get("GOSSAMER_TABLE", ""), str(gossamer.dir)
    empty = table and request.getfixturevalue("postgres").new_database()
    new = layout_of(CrawlStorage(str(gossamer.home / "new"), empty, folder))
    assert layout_of(CrawlStorage(folder, table, folder)) == new


def test_a_crawl_is_not_upgraded_under_an_older_gossamer_that_is_running_it(gossamer):
    released.unpack(1, gossamer.dir)
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite", isolation_level=None)) as db:
        lease = "INSERT INTO leases (id, expires, store, seat) VALUES (9, ?, '', x'80')"
        db.execute(lease, [time.time() + 600])
        assert "an older Gossamer is running" in gossamer.run("status", status=1).stderr
        assert db.execute("SELECT format FROM crawl").fetchall() == [(1,)]
        db.execute("UPDATE leases SET expires = 0")
    assert gossamer.json("status")["pages"] == 5


def test_url_keys_of_another_version_are_refused(gossamer):
    with closing(CrawlStorage(str(gossamer.dir)).open_table(create=True)) as db:
        meta.put(db, "key_version", KEY_VERSION + 1)
    for words in (["crawl"], ["why", "http://example.org/"]):
        assert "URL keys are of version 2" in gossamer.run(*words, status=1).stderr
