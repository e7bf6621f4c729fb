"""Copies every row of a crawl into an empty database, of either kind."""

from gossamer.table.db import meta, row_history, schema
from gossamer.table.db.database import Database

_OF_RUNNING_WORKERS = ("leases", "ip_locks", "garbage_files")


def files_of(db: Database) -> list[tuple[str, str, int]]:
    """Returns the store, name and committed length of each file in the archive."""
    return db.rows(
        "SELECT store, name, length FROM segments UNION ALL SELECT store, name, size FROM parts"
    )


def copy_rows(source: Database, target: Database, archive: str) -> None:
    """In one transaction, so an interrupted copy leaves no crawl behind."""
    tables = [
        name
        for table in schema.TABLES
        for name in (table, f"old_{table}")
        if source.has_table(name)
    ]
    with target.transaction():
        schema.migrate(target)
        target.run("DELETE FROM crawl")
        for table in tables:
            if not target.has_table(table):
                row_history.start_keeping(target)
            if table not in _OF_RUNNING_WORKERS:
                columns = ", ".join(source.columns_of(table))
                for rows in source.stream(f"SELECT {columns} FROM {table}"):
                    target.insert(f"{table} ({columns})", rows)
        target.run(
            "UPDATE sites SET lease = NULL, next_owner = NULL, released_at = ? WHERE lease IS NOT NULL OR next_owner IS NOT NULL",
            target.now(),
        )
        target.run("UPDATE segments SET store = ?, node = NULL, rack = NULL", archive)
        target.run("UPDATE parts SET store = ?", archive)
        meta.put(target, "archive", archive)
