"""Format 2 had one table for deferred links, and another for those out of scope."""

import sqlite3
import struct
from contextlib import closing

from isal import isal_zlib
from msgspec.msgpack import encode
from support import released

from gossamer.frontier.links.deferred import bucket_of
from gossamer.table.crawl import link_log
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.history import rollback

SITE, KEY = 7, -5 << 58


def test_the_upgrade_keeps_both_kinds_of_link_and_those_that_a_snapshot_sees(gossamer):
    released.unpack(2, gossamer.dir)
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite")) as db, db:
        [taken] = db.execute("SELECT checkpoint FROM snapshots").fetchone()
        for number, name in enumerate(("early", "late")):
            url, keys = f"http://a.org/{name}", struct.pack("<q", KEY)
            pages = isal_zlib.compress(encode([[1, 1, 0, 0, 1.0, f"{url}/out 0\n".encode()]]))
            links = isal_zlib.compress(encode([[url, KEY]]))
            for table in ("out_of_scope", "deferred_links"):
                db.execute(f"DELETE FROM {table} WHERE site = ?", [SITE])  # its trigger keeps it
            row = (SITE, number + 1, taken + number, keys, pages)
            db.execute("INSERT INTO out_of_scope VALUES (?, ?, ?, ?, ?)", row)
            row = (SITE, bucket_of(KEY), number + 1, taken + number, links)
            db.execute("INSERT INTO deferred_links VALUES (?, ?, ?, 1, ?, ?)", row)

    def found(db):
        links = link_log.find_deferred(db, SITE, {KEY}) + link_log.find_out_of_scope(
            db, SITE, {KEY}
        )
        return [link.url.removeprefix("http://a.org/") for link in links]

    with closing(CrawlStorage(str(gossamer.dir)).open_table()) as db:
        assert found(db) == ["late", "late/out"]
        sql = "SELECT bucket, size FROM link_log WHERE site = ? AND bucket < ?"
        assert db.rows(sql, SITE, link_log.OUT_OF_SCOPE) == [(bucket_of(KEY), 1)]
        rollback.roll_back(db, "first")
        assert found(db) == ["early", "early/out"]
