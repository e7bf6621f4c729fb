"""Runs UPDATE and DELETE with a RETURNING clause on an SQLite before 3.35, which has none."""

import re
from collections.abc import Sequence
from typing import Any

from gossamer.table.db.connection import Row, SqlConnection

_STATEMENT = re.compile(
    r"(?P<change>(?:UPDATE|DELETE FROM) (?P<table>\w+).*?(?P<where> WHERE .*)?)"
    r" RETURNING (?P<columns>.*)",
    re.S,
)


def run_returning(db: SqlConnection, sql: str, values: Sequence[Any]) -> list[Row]:
    """The table must have row ids, and the statement's first WHERE must be its own."""
    match = _STATEMENT.fullmatch(sql)
    assert match, sql
    change, table, columns = match["change"], match["table"], match["columns"]
    where = match["where"] or ""
    where_values = values[len(values) - where.count("?") :]
    with db.transaction():
        if change.startswith("DELETE"):
            deleted = db.rows(f"SELECT {columns} FROM {table}{where}", *where_values)
            db.run(change, *values)
            return deleted
        updated = db.column(f"SELECT rowid FROM {table}{where}", *where_values)
        db.run(change, *values)
        return db.among(f"SELECT {columns} FROM {table} WHERE rowid IN", updated)
