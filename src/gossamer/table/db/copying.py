"""Copies every row of a crawl into an empty database, of either kind."""

import re

from gossamer.table.db import meta, schema
from gossamer.table.db.database import Database
from gossamer.table.history import snapshots

_OF_RUNNING_WORKERS = ("leases", "turns", "litter")


def files_of(db: Database) -> list[tuple[str, str, int]]:
    """The store, name and committed length of each."""
    return db.rows(
        "SELECT store, name, length FROM segments UNION ALL SELECT store, name, size FROM parts"
    )


def copy_rows(source: Database, target: Database, archive: str) -> None:
    """In one transaction, so an interrupted copy leaves no crawl behind."""
    created = re.findall(
        r"CREATE TABLE (\w+)", " ".join(sql for step in schema.STEPS for sql in step)
    )
    tables = [
        name for table in created for name in (table, f"old_{table}") if source.has_table(name)
    ]
    with target.transaction():
        schema.migrate(target)
        target.run("DELETE FROM crawl")
        for table in tables:
            if not target.has_table(table):
                snapshots.keep_history(target)
            if table not in _OF_RUNNING_WORKERS:
                columns = ", ".join(source.columns_of(table))
                for rows in source.stream(f"SELECT {columns} FROM {table}"):
                    target.insert(f"{table} ({columns})", rows)
        target.run(
            "UPDATE sites SET lease = NULL, heir = NULL, left_at = ? WHERE lease IS NOT NULL OR heir IS NOT NULL",
            target.now(),
        )
        target.run("UPDATE segments SET store = ?, node = NULL, rack = NULL", archive)
        target.run("UPDATE parts SET store = ?", archive)
        meta.put(target, "archive", archive)
