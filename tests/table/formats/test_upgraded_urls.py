"""The upgrade from format 2 undoes its guesses about session ids and text seeds."""

import sqlite3
from contextlib import closing

from support import released
from support.released import NOTES, ORIGIN, TALKS

from gossamer.table.database import SqliteDatabase
from gossamer.table.migrations.url_upgrades import restore_text_seeds
from gossamer.table.shards.shards import Shards


def test_each_talk_has_its_own_key(gossamer, on_either_table):
    released.install(2, gossamer)
    bees, tides = (ORIGIN + talk for talk in TALKS)
    assert "bees" in gossamer.run("get", bees, "--at", "first").stdout
    gossamer.run("get", tides, status=1)
    assert gossamer.why(tides)["state"] == "unknown"
    with released.serve(2):
        gossamer.crawl("--refresh", "--max-pages", "none", "--render", "off")
    titles = gossamer.sql("select title from pages where url like '%talk%' order by 1")
    assert titles == [("Bees",), ("Maps",), ("Tides",)]
    assert "tides" in gossamer.run("get", tides).stdout


def test_a_text_seed_that_was_taken_for_a_sitemap_is_a_page_again(gossamer):
    released.unpack(2, gossamer.dir)
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite", isolation_level=None)) as db:
        # These are the rows that format 2 writes if the file is a seed.
        db.execute("UPDATE urls SET kind = 2, flags = 1 WHERE path = ?", [NOTES])
        db.execute("UPDATE captures SET kind = 2 WHERE url = ?", [ORIGIN + NOTES])
        for table in ("crawl", "sites"):
            db.execute(f"UPDATE {table} SET pages = pages - 1")
        [(counted,)] = db.execute("SELECT pages FROM crawl")
    [(text,)] = gossamer.sql(f"select text from pages where url = '{ORIGIN}{NOTES}'")
    assert text.startswith("Release notes") and gossamer.json("status")["pages"] == counted + 1


def test_a_text_seed_on_another_shard_is_counted_on_the_first(tmp_path):
    for name in ("first", "other"):
        released.unpack(2, tmp_path / name)
    with (
        closing(SqliteDatabase(tmp_path / "first/table.sqlite")) as first,
        closing(SqliteDatabase(tmp_path / "other/table.sqlite")) as other,
    ):
        other.shards = Shards(other, 2, first)
        other.run("UPDATE urls SET kind = 2, flags = 1 WHERE path = ?", NOTES)
        count = "SELECT pages FROM crawl"
        before = first.value(count)
        restore_text_seeds(other)
        assert (first.value(count), other.value(count)) == (before + 1, before)
