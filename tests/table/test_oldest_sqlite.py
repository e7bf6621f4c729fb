"""Gossamer works with SQLite 3.34, which RHEL 9 ships, and says what to do about an older one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import released
from support.outside import TOOLS, skip_for_lack_of
from support.server import reply, star

from gossamer.errors import GossamerError
from gossamer.table.db.returning import run_returning
from gossamer.table.db.sqlite import Sqlite

LIBRARY = TOOLS / "sqlite3.34/lib/libsqlite3.so.0"


@pytest.fixture
def on_oldest(gossamer):
    if not LIBRARY.exists():
        skip_for_lack_of("SQLite 3.34", "sqlite=3.34", "conda-forge")
    # Python's module may name newer functions, which we never call. The usual library has those.
    usual = {word for word in Path("/proc/self/maps").read_text().split() if "/libsqlite3" in word}
    gossamer.env["LD_PRELOAD"] = " ".join([str(LIBRARY), *usual])
    version = gossamer.python("-c", "import sqlite3; print(sqlite3.sqlite_version)")
    assert version.startswith("3.34.")


def test_a_crawl_lives_its_whole_life(gossamer, serve, on_oldest):
    site, title = serve(star(300)), "select title from pages where url like '%/7'"
    site.routes["/7"] = reply("<title>Old</title><p>The first edition")
    gossamer.crawl(site.url(), "--workers", 2, "--not-a-trap", ".")
    (gossamer.home / "job.py").write_text(released.JOB)
    assert gossamer.json("map", "job.py:lengths")["pages"] == 301
    site.routes["/7"] = reply("<title>New</title><p>Quite another text")
    gossamer.crawl("--refresh")
    gossamer.run("prune", "--keep", 1)
    assert len(gossamer.lines("history", site.url("/7"))) == 1
    gossamer.run("snapshot", "second")
    site.routes["/7"] = reply("<title>Newest</title><p>And a third")
    gossamer.crawl("--refresh")
    assert gossamer.sql(title) == [("Newest",)]
    gossamer.run("rollback", "second")
    assert gossamer.sql(title) == [("New",)]
    max(gossamer.warcs, key=lambda path: path.stat().st_size).unlink()
    gossamer.run("check", status=1)
    gossamer.run("check", "--repair")
    gossamer.crawl()
    gossamer.run("check")
    assert gossamer.sql("select count(*) from pages") == [(301,)]


def test_a_crawl_of_format_1_is_upgraded(gossamer, on_oldest):
    then, urls = released.unpack(1, gossamer.dir), released.QUERIES[3]
    assert gossamer.lines("sql", urls) == then[f"sql {urls}"]
    gossamer.run("rollback", "first")
    assert gossamer.lines("sql", urls) == then[f"sql {urls} --at first"]


def test_rows_are_returned_as_a_newer_sqlite_returns_them(tmp_path):
    with closing(Sqlite(tmp_path / "table.sqlite")) as db:
        db.run("CREATE TABLE t (id INTEGER, n INTEGER)")
        db.insert("t", [(1, 10), (2, 20)])
        swap = "UPDATE t SET n = ? WHERE n = ? AND EXISTS (SELECT 1 WHERE ?) RETURNING id, n"
        assert run_returning(db, swap, (11, 10, 1)) == [(1, 11)]
        assert run_returning(db, swap, (12, 10, 1)) == []
        assert run_returning(db, "DELETE FROM t WHERE id = ? RETURNING n", (2,)) == [(20,)]
        assert run_returning(db, "UPDATE t SET n = n + ? RETURNING n", (5,)) == [(16,)]


def test_an_older_sqlite_is_refused_with_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.26.0")
    with pytest.raises(GossamerError, match=r"SQLite 3\.26\.0.* needs 3\.\d+ or later; install"):
        Sqlite(tmp_path / "table.sqlite")
    assert not list(tmp_path.iterdir())
