"""Format 2 stored --proxy."""

import sqlite3
from contextlib import closing

import msgspec
import pytest
from support import released


@pytest.mark.parametrize(
    ("proxy", "kept"),
    [("socks5://gateway.corp:1080", "given"), ("none", "none"), (None, "environment")],
)
def test_the_upgrade_forgets_the_proxy_but_not_that_there_was_one(gossamer, proxy, kept):
    released.unpack(2, gossamer.dir)
    table = gossamer.dir / "table.sqlite"
    access = {"needs": {}, "proxy": proxy, "proxy_needs_password": False}
    with closing(sqlite3.connect(table)) as db, db:
        db.execute(
            "UPDATE meta SET value = ? WHERE name = 'access'", [msgspec.msgpack.encode(access)]
        )
    gossamer.run("status")
    assert not any(b"gateway" in file.read_bytes() for file in gossamer.dir.glob("table.*"))
    with closing(sqlite3.connect(table)) as db:
        [stored] = db.execute("SELECT value FROM meta WHERE name = 'access'").fetchone()
    assert msgspec.msgpack.decode(stored) == {"needs": {}, "proxy_source": kept}
    if kept == "given":
        assert "--proxy" in gossamer.crawl(status=2).stderr
