"""Format 2 stored commands, loop notices and score increments as links with a flag."""

import sqlite3
from contextlib import closing

from msgspec.msgpack import encode
from support import released

from gossamer.frontier.commands import Resume
from gossamer.model.messages import LoopNotice, ScoreIncrement
from gossamer.model.urls import Link
from gossamer.table.crawl import inbox
from gossamer.table.crawl.deliveries import decode_delivery

URL = "http://b.example/"


def test_the_upgrade_gives_types_to_the_messages_in_inboxes_and_outboxes(gossamer):
    released.unpack(2, gossamer.dir)
    stored = [[URL, 1], ["", 2, 0, 1024, 0, None, None, 0.5], [URL, 3, 0, 8 | 1 << 19]]
    typed = [Link(URL, 1), ScoreIncrement(2, 0.5), LoopNotice(URL, 3)]
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite")) as db:
        with db:
            sql = "INSERT INTO inbox (site, id, links, checkpoint) VALUES (7, 1, ?, 1)"
            db.execute(sql, [encode([*stored, ["", 0, 0, 1 << 16]])])
            sql = (
                "INSERT INTO outbox (target, id, source, batch, checkpoint) VALUES (2, 1, 1, ?, 1)"
            )
            db.execute(sql, [encode([{"b.example": stored}, [], []])])
        gossamer.run("status")
        [batch] = db.execute("SELECT links FROM inbox WHERE site = 7").fetchone()
        [delivery] = db.execute("SELECT batch FROM outbox").fetchone()
    assert inbox.messages_in(batch) == [*typed, Resume()]
    assert decode_delivery(delivery).messages == {"b.example": typed}
    assert inbox.messages_in(encode([*typed, Resume()])) == [*typed, Resume()]
