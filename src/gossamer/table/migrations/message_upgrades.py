"""The part of the upgrade to format 3 that gives types to the messages in inboxes and outboxes."""

from typing import Any

import msgspec

from gossamer.table.database import Database
from gossamer.table.layout.row_history import with_old_rows

_SCORE_ONLY, _RESUME, _IN_LOOP = 1 << 10, 1 << 16, 1 << 19


def give_messages_types(db: Database) -> None:
    """Until format 2, each message was a link, and a bit of its flags said if it meant more."""
    for name, owner, column in (("inbox", "site", "links"), ("outbox", "target", "batch")):
        for table in with_old_rows(db, name):
            where = f"WHERE {owner} = ? AND id = ?"
            for key in db.rows(f"SELECT DISTINCT {owner}, id FROM {table}"):
                for stored in db.column(f"SELECT {column} FROM {table} {where}", *key):
                    batch = msgspec.msgpack.decode(stored)
                    for links in [batch] if name == "inbox" else batch[0].values():
                        links[:] = map(_typed, links)
                    if (typed := msgspec.msgpack.encode(batch)) != stored:
                        sql = f"UPDATE {table} SET {column} = ? {where} AND {column} = ?"
                        db.run(sql, typed, *key, stored)


def _typed(link: list[Any]) -> object:
    flags = link[3] if len(link) > 3 else 0
    if flags & _SCORE_ONLY:
        return {"type": "score", "key": link[1], "amount": link[7]}
    if flags & _IN_LOOP:
        return {"type": "loop", "url": link[0], "key": link[1]}
    return {"type": "resume"} if flags & _RESUME else link
