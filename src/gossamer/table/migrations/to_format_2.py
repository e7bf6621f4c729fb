"""Upgrades a crawl from format 1 to format 2."""

from gossamer.table.database import Database
from gossamer.table.layout import row_history
from gossamer.table.layout.row_history import with_old_rows
from gossamer.table.migrations.step import Step, install_sealing, rename_fields

_VERSIONED_IN_1 = ("urls", "refusals", "seeds", "roots", "sites", "hosts", "inbox", "votes")
_TABLES_RENAMED_IN_2 = {
    "votes": "site_links",
    "turns": "ip_locks",
    "pulses": "time_series",
    "litter": "garbage_files",
    "suspects": "crash_urls",
}
_NEW_VERSIONED_IN_2 = {
    "outbox": "target, id",
    "outbox_receipts": "source, target",
    "out_of_scope": "site, id",
    "deferred_links": "site, bucket, id",
}
VERSIONED_IN_2 = (*(_TABLES_RENAMED_IN_2.get(t, t) for t in _VERSIONED_IN_1), *_NEW_VERSIONED_IN_2)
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
        rename_fields(db, name, "id", "saved_state", site_state)
    for name in with_old_rows(db, "inbox"):
        db.run(f"ALTER TABLE {name} ADD COLUMN part {db.types['int']} NOT NULL DEFAULT 0")
    snapshot_state = {"tally": "counters", "level": "budget_multiplier"}
    rename_fields(db, "snapshots", "checkpoint", "state", snapshot_state)
    if has_history:
        row_history.create_tables(db, _NEW_VERSIONED_IN_2)
        row_history.create_triggers(db, VERSIONED_IN_2)


_COUNTERS_IN_2 = "waiting fetched failed refused pages captures bytes refused_links unseen"
_COUNTER_COLUMNS_IN_2 = "".join(
    f", {name} {{int}} NOT NULL DEFAULT 0" for name in _COUNTERS_IN_2.split()
)

TO_FORMAT_2: Step = (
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
