"""Stores the user's commands for a site. A running worker learns of them at its next poll."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import msgspec

from gossamer.errors import UsageError
from gossamer.frontier.commands import Command, Resume
from gossamer.model.sites import Hold, SitePolicy
from gossamer.table.cluster import registry
from gossamer.table.database import Database
from gossamer.table.layout.rows import POLICY, encode, policy_from
from gossamer.table.sealing.sealing import allocate
from gossamer.web.rules import limits
from gossamer.web.urls.sites import site_id, sort_name


def policy_of(db: Database, name: str) -> SitePolicy | None:
    rows = db.of_site(site := site_id(name), f"SELECT {POLICY} FROM sites WHERE id = ?", site)
    return policy_from(rows[0]) if rows else None


def hold(db: Database, names: Sequence[str], state: Hold | None) -> None:
    """A site may be blocked before the crawl has met it."""
    if state == Hold.PAUSED and registry.heartbeats(db):
        state = Hold.PAUSED_THIS_RUN
    with _checkpoints(db, names) as sites:
        for name, shard, checkpoint in sites:
            if state != Hold.BLOCKED and policy_of(shard, name) is None:
                raise UsageError(f"{name} is not a site of this crawl")
            if state is None:
                _end_pauses(shard, checkpoint, site_id(name))
            _wake(shard, checkpoint, name, [] if state else [Resume()])
            shard.run("UPDATE sites SET hold = ? WHERE id = ?", state and str(state), site_id(name))


def set_values(db: Database, changes: Mapping[str, Mapping[str, Any]]) -> None:
    with _checkpoints(db, changes) as sites:
        for name, shard, checkpoint in sites:
            before = _wake(shard, checkpoint, name).overrides
            overrides = msgspec.structs.replace(before, **changes[name])
            sql = "UPDATE sites SET overrides = ?, priority = ? WHERE id = ?"
            shard.run(sql, encode(overrides), overrides.priority or 1.0, site_id(name))


@contextmanager
def _checkpoints(db: Database, names: Collection[str]) -> Iterator[list[tuple[str, Database, int]]]:
    """Yields each site with its shard, and a checkpoint there. An error undoes all of them."""
    with db.changing_sites(), ExitStack() as stack:
        shards, numbers = db.shards.of_sites(map(site_id, names)), {}
        for shard in sorted(set(shards.values()), key=lambda shard: shard.shards.own_number):
            numbers[shard] = stack.enter_context(shard.checkpoint())
            shard.allow_pauses()
        yield [(name, own := shards[site_id(name)], numbers[own]) for name in names]


def _end_pauses(db: Database, checkpoint: int, site: int) -> None:
    db.run(
        "UPDATE hosts SET not_before = 0, checkpoint = ? WHERE site = ? AND not_before > ?",
        checkpoint,
        site,
        db.now() + limits.PAUSE_KEPT_ON_RESUME,
    )
    sql = "UPDATE hosts SET reason = NULL, detail = NULL, checkpoint = ? WHERE site = ? AND reason IS NOT NULL"
    db.run(sql, checkpoint, site)


def _wake(db: Database, checkpoint: int, name: str, commands: Sequence[Command] = ()) -> SitePolicy:
    site = site_id(name)
    if policy_of(db, name) is None:
        db.insert(
            "sites (id, name, sort_name, change_seq, ready, checkpoint)",
            [(site, name, sort_name(name), 0, 0, checkpoint)],
        )
        allocate(db, "sites")
    elif db.value("SELECT lease FROM sites WHERE id = ?", site):
        # Even an empty batch keeps the site ready, whatever its worker commits before its next poll.
        db.insert(
            "inbox (site, id, links, checkpoint)",
            [(site, db.sealing.new_ids("last_batch")[0], encode(commands), checkpoint)],
        )
    db.run(
        "UPDATE sites SET ready = 1, change_seq = ?, checkpoint = ? WHERE id = ?",
        checkpoint,
        checkpoint,
        site,
    )
    policy = policy_of(db, name)
    assert policy is not None
    return policy
