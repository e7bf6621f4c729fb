"""Snapshots, and rolling back to one.

A snapshot is a checkpoint's number. db/row_history.py keeps the old rows that it can see.
"""

import re
import time
from typing import NamedTuple

import msgspec

from gossamer.errors import UsageError
from gossamer.frontier.recrawl.versions import change_between
from gossamer.model.captures import Change
from gossamer.model.counters import Counters
from gossamer.model.urls import Version
from gossamer.settings import Settings, suggestion
from gossamer.table.db import meta, row_history
from gossamer.table.db.database import Database
from gossamer.table.db.rows import decode_version, encode
from gossamer.table.history import feed, points_in_time
from gossamer.table.history.points_in_time import CheckpointRanges, PointInTime


class _State(msgspec.Struct):
    """The crawl-wide values that a snapshot saves and a rollback restores."""

    undone: CheckpointRanges
    counters: Counters
    sites: int
    budget_multiplier: float
    settings: Settings


class Snapshot(NamedTuple):
    """A named checkpoint that can be queried or rolled back to."""

    name: str
    checkpoint: int
    time: float
    last_change: int
    state: _State

    @property
    def moment(self) -> PointInTime:
        return PointInTime(checkpoint=self.checkpoint, undone=self.state.undone, is_snapshot=True)


def every(db: Database) -> dict[str, Snapshot]:
    rows = db.rows(
        "SELECT name, checkpoint, time, last_change, state FROM snapshots ORDER BY checkpoint"
    )
    return {
        name: Snapshot(
            name=name,
            checkpoint=checkpoint,
            time=taken_at,
            last_change=last_change,
            state=msgspec.msgpack.decode(state, type=_State),
        )
        for name, checkpoint, taken_at, last_change, state in rows
    }


def named(db: Database, name: str) -> Snapshot:
    if name not in (known := every(db)):
        raise UsageError(
            f'there is no snapshot "{name}"' + (f"; {suggestion(name, known)}" if known else "")
        )
    return known[name]


def take(db: Database, name: str) -> Snapshot:
    if not re.fullmatch(r"\w[\w.:+ -]{0,99}", name) or re.fullmatch(r"c\d+", name):
        raise UsageError(
            f'"{name}" cannot name a snapshot; use letters, digits and dashes, and not the form of a cursor'
        )
    with db.checkpoint() as checkpoint:
        if name in every(db):
            raise UsageError(f'there is a snapshot "{name}" already; --delete removes it')
        if not row_history.is_kept(db):
            row_history.start_keeping(db)
        sites, budget_multiplier = db.rows("SELECT sites, budget_multiplier FROM crawl")[0]
        state = _State(
            undone=points_in_time.present(db).undone,
            counters=meta.counters(db),
            sites=sites,
            budget_multiplier=budget_multiplier,
            settings=meta.settings(db),
        )
        row = (name, checkpoint, time.time(), feed.last(db), encode(state))
        db.insert("snapshots (name, checkpoint, time, last_change, state)", [row])
        db.run("UPDATE crawl SET last_snapshot = ?", checkpoint)
    return named(db, name)


def delete(db: Database, name: str) -> None:
    with db.checkpoint():
        db.run("DELETE FROM snapshots WHERE name = ?", named(db, name).name)
        db.run(
            "UPDATE crawl SET last_snapshot = (SELECT coalesce(max(checkpoint), 0) FROM snapshots)"
        )
        for table in row_history.KEYS:
            db.run(
                f"DELETE FROM old_{table} WHERE NOT EXISTS (SELECT 1 FROM snapshots s"
                f" WHERE s.checkpoint >= old_{table}.checkpoint AND s.checkpoint < old_{table}.until)"
            )


def roll_back(db: Database, name: str) -> Snapshot:
    """No worker may be running. Returns the snapshot that undoes the rollback."""
    with db.transaction():
        target = named(db, name)
        undo = take(db, f"before-rollback-{meta.last_checkpoint(db) + 1}")
        with db.checkpoint() as checkpoint:
            _add_rollback_changes(db, target)
            for table in row_history.KEYS:
                columns = ", ".join(
                    column for column in db.columns_of(table) if column != "checkpoint"
                )
                db.run(f"DELETE FROM {table} WHERE checkpoint > ?", target.checkpoint)
                db.run(
                    f"INSERT INTO {table} ({columns}, checkpoint) SELECT {columns}, {checkpoint} FROM old_{table}"
                    f" WHERE checkpoint <= {target.checkpoint} AND until > {target.checkpoint}"
                )
            db.run(
                "UPDATE sites SET lease = NULL, next_owner = NULL, released_at = ? WHERE checkpoint = ?",
                db.now(),
                checkpoint,
            )
            _keep_pauses(db, undo)
            state = target.state
            counts = ", ".join(f"{name} = ?" for name in Counters.__struct_fields__)
            db.run(
                f"UPDATE crawl SET {counts}, sites = ?, budget_multiplier = ?",
                *state.counters.values(),
                state.sites,
                state.budget_multiplier,
            )
            meta.put(db, "undone", (*state.undone, (target.checkpoint, checkpoint)))
            meta.put(db, "settings", state.settings)
            points_in_time.recount_captures(db)
    return undo


def _keep_pauses(db: Database, undo: Snapshot) -> None:
    """Keeps hosts' current pauses, such as Retry-After, which a rollback must not undo."""
    sql = "SELECT not_before, site, origin FROM old_hosts WHERE until > ? AND not_before > ?"
    for row in db.rows(sql, undo.checkpoint, time.time()):
        db.run("UPDATE hosts SET not_before = ? WHERE site = ? AND origin = ?", *row)


def _add_rollback_changes(db: Database, target: Snapshot) -> None:
    """Adds the changes that take a reader of the feed to the restored state."""

    def version(source: str, site: int, key: int) -> Version | None:
        blob = db.value(f"SELECT version FROM {source} u WHERE site = ? AND key = ?", site, key)
        return decode_version(blob) if blob else None

    then, changes = target.moment.rows("urls", "site, key, version"), []
    sql = "SELECT site, key, max(url) FROM changes WHERE id > ? GROUP BY site, key ORDER BY 3"
    for site, key, url in db.rows(sql, target.last_change):
        if change := change_between(version("urls", site, key), version(then, site, key)):
            changes.append(Change(site=site, key=key, url=url, change=change, time=time.time()))
    feed.append(db, changes)
