"""Keeps the old rows that a snapshot can see.

From the first snapshot on, a trigger copies such a row to `old_TABLE` when it changes.
"""

from collections.abc import Iterable, Mapping

from gossamer.table.database import Database

# The tables whose rows change, with their keys.
KEYS = {
    **dict.fromkeys(("urls", "refusals", "seeds", "roots"), "site, key"),
    "sites": "id",
    "hosts": "site, number",
    "inbox": "site, id",
    "link_log": "site, bucket, id",
    "site_links": "site, target",
    "outbox": "target, id",
    "outbox_receipts": "source, target",
}
# `until` is compared only with snapshots, so it must be above the last one and not above the next.
_UNTIL = "CASE WHEN checkpoint > last_snapshot THEN checkpoint ELSE last_snapshot + 1 END"


def is_kept(db: Database) -> bool:
    return db.has_table("old_urls")


def with_old_rows(db: Database, table: str) -> list[str]:
    return [name for name in (table, f"old_{table}") if db.has_table(name)]


def start_keeping(db: Database) -> None:
    create_tables(db, KEYS)
    create_triggers(db, KEYS)


def create_tables(db: Database, keys: Mapping[str, str]) -> None:
    for table, key in keys.items():
        db.run(f"CREATE TABLE old_{table} AS SELECT *, checkpoint AS until FROM {table} LIMIT 0")
        db.run(f"CREATE INDEX old_{table}_by_key ON old_{table} ({key})")


def create_triggers(db: Database, tables: Iterable[str]) -> None:
    for table in tables:
        columns = db.columns_of(table)
        values = ", ".join(f"OLD.{column}" for column in columns)
        db.on_change(
            table,
            "OLD.checkpoint <= (SELECT last_snapshot FROM crawl)",
            f"INSERT INTO old_{table} ({', '.join(columns)}, until) SELECT {values}, {_UNTIL} FROM crawl",
        )
