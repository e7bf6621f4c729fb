"""The steps that upgrade a stored crawl from each released format. A released step never changes."""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from gossamer.table.db import row_history, url_upgrades
from gossamer.table.db.database import Database
from gossamer.table.db.row_history import with_old_rows

Step = Sequence[str | Callable[[Database], None]]  # SQL statements and functions, in order

_VERSIONED_IN_1 = ("urls", "refusals", "seeds", "roots", "sites", "hosts", "inbox", "votes")
_TABLES_RENAMED_IN_2 = {
    "votes": "site_links",
    "turns": "ip_locks",
    "pulses": "time_series",
    "litter": "garbage_files",
    "suspects": "crash_urls",
}
_COLUMNS_RENAMED_IN_2 = {
    "crawl": {
        "last_turn": "last_ip_lock",
        "level": "budget_multiplier",
        "held_at": "stream_limit",
        "held_until": "stream_limit_until",
    },
    "leases": {
        "seat": "location",
    },
    "sites": {
        "left_at": "released_at",
        "notice": "change_seq",
        "control": "overrides",
        "memory": "saved_state",
        "standing": "rank",
        "vote": "rank_per_link",
        "needs": "needed_multiplier",
        "heir": "next_owner",
        "finder": "found_by",
    },
    "seeds": {"marks": "flags"},
    "urls": {"marks": "flags", "cash": "link_score"},
    "ip_locks": {"ticket": "queue_order"},
    "garbage_files": {"condemned": "deletable"},
    "crash_urls": {"deaths": "crashes"},
    "tasks": {"raced": "has_backup"},
}
# Format 1 has no flag for a failure that may pass.
_TRANSIENT_IN_1 = (
    "state = 2 AND (reason IN ('dns', 'connection', 'timeout', 'proxy') OR attempts > 3"
    " AND (reason <> 'http' OR status >= 500 OR status IN (408, 425, 429)))"
)


def _change_columns_for_format_2(db: Database) -> None:
    has_history = row_history.is_kept(db)
    if has_history:
        # The triggers name the old columns, and must not take this step for a change to a row.
        for table in _VERSIONED_IN_1:
            db.drop_on_change(table)
        db.run("DROP INDEX old_votes_by_key")
        db.run("ALTER TABLE old_votes RENAME TO old_site_links")
        db.run("CREATE INDEX old_site_links_by_key ON old_site_links (site, target)")
    for old, new in _TABLES_RENAMED_IN_2.items():
        db.run(f"ALTER TABLE {old} RENAME TO {new}")
    for table, columns in _COLUMNS_RENAMED_IN_2.items():
        for name in with_old_rows(db, table):
            for old, new in columns.items():
                db.run(f"ALTER TABLE {name} RENAME COLUMN {old} TO {new}")
    for name in with_old_rows(db, "hosts"):
        kind = db.types["int"]
        db.run(f"ALTER TABLE {name} ADD COLUMN answered_in_run {kind} NOT NULL DEFAULT 0")
    for name in with_old_rows(db, "urls"):
        db.run(f"UPDATE {name} SET flags = flags | 2048 WHERE {_TRANSIENT_IN_1}")
    site_state = {"price": "revisit_price", "response": "response_time", "nearness": "latency"}
    for name in with_old_rows(db, "sites"):
        db.run(f"ALTER TABLE {name} ADD COLUMN needs_browser {db.types['int']} NOT NULL DEFAULT 0")
        db.run(f"ALTER TABLE {name} ADD COLUMN parent {db.types['int']}")
        db.run(f"ALTER TABLE {name} ADD COLUMN split {db.types['blob']}")
        _rename_fields(db, name, "id", "saved_state", site_state)
    for name in with_old_rows(db, "inbox"):
        db.run(f"ALTER TABLE {name} ADD COLUMN part {db.types['int']} NOT NULL DEFAULT 0")
    snapshot_state = {"tally": "counters", "level": "budget_multiplier"}
    _rename_fields(db, "snapshots", "checkpoint", "state", snapshot_state)
    if has_history:
        row_history.create_tables(
            db, ("outbox", "outbox_receipts", "out_of_scope", "deferred_links")
        )
        row_history.create_triggers(db)


def install_sealing(db: Database) -> None:
    db.install_sealing()


def _rename_fields(
    db: Database, table: str, key: str, column: str, names: Mapping[str, str]
) -> None:
    """Renames the fields of a column that holds MessagePack maps."""
    select = f"SELECT {key}, {column} FROM {table} WHERE {column} IS NOT NULL AND {key} IN"
    keys = db.column(f"SELECT DISTINCT {key} FROM {table} WHERE {column} IS NOT NULL ORDER BY 1")
    for start in range(0, len(keys), 512):
        for row_key, stored in db.among(select, keys[start : start + 512]):
            fields = msgspec.msgpack.decode(stored)
            renamed = msgspec.msgpack.encode({names.get(k, k): v for k, v in fields.items()})
            update = f"UPDATE {table} SET {column} = ? WHERE {key} = ? AND {column} = ?"
            db.run(update, renamed, row_key, stored)


_COUNTERS_IN_2 = "waiting fetched failed refused pages captures bytes refused_links unseen"
_COUNTER_COLUMNS_IN_2 = "".join(
    f", {name} {{int}} NOT NULL DEFAULT 0" for name in _COUNTERS_IN_2.split()
)

_TO_FORMAT_2: Step = (
    """CREATE TABLE site_updates (
        site {int} NOT NULL, name {text} NOT NULL, sort_name {text} NOT NULL,
        has_links {int} NOT NULL, seeded {int} NOT NULL, found_by {int}, region {text},
        rank {real} NOT NULL, linked_by {int} NOT NULL, checkpoint {int} NOT NULL"""
    + _COUNTER_COLUMNS_IN_2
    + ")",
    "CREATE INDEX site_updates_in_order ON site_updates (checkpoint)",
    """CREATE TABLE series_updates (
        second {int} NOT NULL, status {int} NOT NULL, captures {int} NOT NULL, bytes {int} NOT NULL)""",
    """CREATE TABLE outbox (
        target {int} NOT NULL, id {int} NOT NULL, source {int} NOT NULL, batch {blob} NOT NULL,
        checkpoint {int} NOT NULL, PRIMARY KEY (target, id))""",
    """CREATE TABLE outbox_receipts (
        source {int} NOT NULL, target {int} NOT NULL, last_id {int} NOT NULL,
        checkpoint {int} NOT NULL, PRIMARY KEY (source, target))""",
    """CREATE TABLE out_of_scope (
        site {int} NOT NULL, id {int} NOT NULL, checkpoint {int} NOT NULL, keys {blob} NOT NULL,
        pages {blob} NOT NULL, PRIMARY KEY (site, id))""",
    """CREATE TABLE deferred_links (
        site {int} NOT NULL, bucket {int} NOT NULL, id {int} NOT NULL, size {int} NOT NULL,
        checkpoint {int} NOT NULL, links {blob} NOT NULL, PRIMARY KEY (site, bucket, id))""",
    "CREATE TABLE regional_sites (site {int} PRIMARY KEY, region {text} NOT NULL)",
    "ALTER TABLE crawl ADD COLUMN next_seal_at {real} NOT NULL DEFAULT 0",
    "ALTER TABLE crawl ADD COLUMN shard {int} NOT NULL DEFAULT 1",
    "ALTER TABLE crawl ADD COLUMN map_version {int} NOT NULL DEFAULT 0",
    "ALTER TABLE crawl ADD COLUMN last_group_move {int} NOT NULL DEFAULT 0",
    "ALTER TABLE crawl ADD COLUMN shards_have_work {int} NOT NULL DEFAULT 1",
    "ALTER TABLE crawl ADD COLUMN served_at {real} NOT NULL DEFAULT 0",
    "ALTER TABLE captures ADD COLUMN dom {int} NOT NULL DEFAULT 0",
    "ALTER TABLE captures ADD COLUMN unrendered {int} NOT NULL DEFAULT 0",
    _change_columns_for_format_2,
    # The workers have stopped, so only what is needed to clear up after them is kept.
    "CREATE TABLE stopped AS SELECT id, expires, ended, store, location FROM leases",
    "DROP TABLE leases",
    """CREATE TABLE leases (
        id {int} PRIMARY KEY, expires {real} NOT NULL, ended {int} NOT NULL DEFAULT 0,
        permits_granted {int} NOT NULL DEFAULT 0, commits {int} NOT NULL DEFAULT 0,
        store {text} NOT NULL, location {blob} NOT NULL, heartbeat {blob}, site_loads {blob},
        region {text} NOT NULL DEFAULT '', shard {int} NOT NULL DEFAULT 1,
        is_busy {int} NOT NULL DEFAULT 1, is_reassigned {int} NOT NULL DEFAULT 0"""
    + _COUNTER_COLUMNS_IN_2
    + ")",
    "INSERT INTO leases (id, expires, ended, store, location) SELECT * FROM stopped",
    "DROP TABLE stopped",
    install_sealing,
    "DROP INDEX turns_by_lease",
    "CREATE INDEX ip_locks_by_lease ON ip_locks (lease)",
    "CREATE INDEX sites_partitions ON sites (parent) WHERE parent IS NOT NULL",
    "DROP INDEX urls_troubled",
    "CREATE INDEX urls_failed_or_refused ON urls (site, state, reason, status) WHERE state >= 2",
    "CREATE INDEX urls_to_reparse ON urls (site, key) WHERE (flags & 8192) > 0",
)


def _add_tdmrep_to_hosts(db: Database) -> None:
    for name in with_old_rows(db, "hosts"):
        db.run(f"ALTER TABLE {name} ADD COLUMN tdmrep {db.types['blob']}")
        db.run(f"ALTER TABLE {name} ADD COLUMN tdmrep_at {db.types['real']} NOT NULL DEFAULT 0")


def _forget_proxy(db: Database) -> None:
    """Only whether --proxy was given is kept, so that a resumed run asks for it."""
    if stored := db.value("SELECT value FROM meta WHERE name = 'access'"):
        access = msgspec.msgpack.decode(stored)
        proxy = access.pop("proxy", None)
        access.pop("proxy_needs_password", None)
        access["proxy_source"] = "none" if proxy == "none" else "given" if proxy else "environment"
        db.run("UPDATE meta SET value = ? WHERE name = 'access'", msgspec.msgpack.encode(access))


# Adding 2^52 rounds as Python does, which SQLite's round() does not.
_STAMP_OF = "CAST({} * 1e6 + 4503599627370496.0 - 4503599627370496.0 AS bigint)".format
# Format 2 did not tell a 403 or a 302 from a bot check, so those pages leave at their next visit.
_EFFECT_IN_2 = """CASE WHEN original IS NOT NULL OR status BETWEEN 200 AND 299 AND truncated IS NULL THEN 1
    WHEN status IN (301, 308, 404, 410) THEN 2 ELSE 0 END"""
_ADD_STAMPS_AND_EFFECTS: Step = (
    "ALTER TABLE captures RENAME TO captures_in_2",
    """CREATE TABLE captures (
        id {int} PRIMARY KEY, site {int} NOT NULL, key {int} NOT NULL, url {text} NOT NULL,
        kind {int} NOT NULL, time {real} NOT NULL, status {int} NOT NULL, mime {text} NOT NULL,
        size {int} NOT NULL, digest {blob} NOT NULL, signals {int} NOT NULL, truncated {text},
        location {text}, original {int}, segment {int} NOT NULL, start {int} NOT NULL,
        length {int} NOT NULL, request {int} NOT NULL, checkpoint {int} NOT NULL,
        dom {int} NOT NULL DEFAULT 0, unrendered {int} NOT NULL DEFAULT 0,
        stamp {int} NOT NULL, effect {int} NOT NULL)""",
    f"""INSERT INTO captures SELECT id, site, key, url, kind, time, status, mime, size, digest, signals,
        truncated, location, {_STAMP_OF("original")}, segment, start, length, request, checkpoint, dom,
        unrendered, {_STAMP_OF("time")}, {_EFFECT_IN_2} FROM captures_in_2""",
    "DROP TABLE captures_in_2",
    "CREATE INDEX captures_by_url ON captures (site, key)",
    "ALTER TABLE changes ADD COLUMN forbidden {int}",
    "ALTER TABLE changes ADD COLUMN checkpoint {int}",
    "CREATE INDEX changes_forbidden ON changes (id) WHERE forbidden IS NOT NULL",
)


def _drop_history_triggers(db: Database) -> None:
    """They name each column, and must not take the upgrade for a change to a row."""
    if row_history.is_kept(db):
        for table in row_history.KEYS:
            db.drop_on_change(table)


def _create_history_triggers(db: Database) -> None:
    if row_history.is_kept(db):
        row_history.create_triggers(db)


_TO_FORMAT_3: Step = (
    _drop_history_triggers,
    _add_tdmrep_to_hosts,
    _forget_proxy,
    *_ADD_STAMPS_AND_EFFECTS,
    url_upgrades.restore_ids_to_keys,
    url_upgrades.restore_text_seeds,
    url_upgrades.forget_default_of_sitemaps,
    _create_history_triggers,
)

# STEPS[n] upgrades format n to format n + 1. An empty database gets the present layout directly.
STEPS: Sequence[Step] = ((), _TO_FORMAT_2, _TO_FORMAT_3)
