"""The rows of a split site.

A split is one checkpoint of the site's worker, which releases the site and adds a row for each further
partition. Any partition may ask for a merge, by setting `split` in its row or `is_merging` in the
site's. All then stop. Once the site's row says so and no other is leased, one checkpoint of
partition 0 deletes the others' rows. So a crash leaves a site whole, split, or about to be merged.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from gossamer.frontier.journal import PartitionChange, SiteChange
from gossamer.frontier.stored import SavedState
from gossamer.model.partitions import Split, parse_partition_name, partition_name
from gossamer.table.cluster.leases import ANOTHER_SHARD
from gossamer.table.database import Database
from gossamer.table.layout.rows import COUNTERS, POLICY, encode, policy_from
from gossamer.web.urls.sites import site_id

_ASKS_FOR_MERGE = b"merge"
_COPIED = "overrides, priority, saved_state, seeded, standing, region, needs_browser"
_decode_split = msgspec.msgpack.Decoder(Split).decode
_decode_state = msgspec.msgpack.Decoder(SavedState).decode


class SplitState(NamedTuple):
    """What the table says of a split site."""

    split: Split
    needs_merge: bool
    may_end: bool  # partition 0 may make the site whole
    saved_states: Mapping[int, SavedState]  # by partition


def states(db: Database, sites: Sequence[int]) -> dict[int, SplitState]:
    """Leaves out the sites that are not split."""
    with db.one_round_trip(), db.transaction(write=False):
        own = db.among(
            f"SELECT id, split, saved_state, {POLICY} FROM sites WHERE split IS NOT NULL AND id IN",
            sites,
        )
        others = db.among(
            "SELECT parent, name, split, saved_state, lease FROM sites WHERE parent IS NOT NULL AND parent IN",
            sites,
        )
        unsealed = db.among(
            "SELECT site FROM site_updates WHERE checkpoint >= (SELECT checkpoint FROM crawl)"
            " AND (waiting <> 0 OR fetched <> 0 OR failed <> 0 OR refused <> 0 OR pages <> 0) AND site IN",
            sites,
        )
    found = {}
    for site, stored, saved, *policy_row in own:
        split, policy = _decode_split(stored), policy_from(tuple(policy_row))
        rows = [row for row in others if row[0] == site]
        is_steered = policy.hold or policy.overrides != split.overrides
        is_asked = policy.next_owner == ANOTHER_SHARD or any(row[2] for row in rows)
        blobs = {0: saved} | {parse_partition_name(row[1])[1]: row[3] for row in rows}
        found[site] = SplitState(
            split=split,
            needs_merge=bool(split.is_merging or is_steered or is_asked),
            may_end=split.is_merging and (site,) not in unsealed and not any(r[4] for r in rows),
            saved_states={
                n: _decode_state(blob) if blob else SavedState() for n, blob in blobs.items()
            },
        )
    return found


def inbox_condition(split: Split, number: int) -> str:
    """Partition 0 also reads the batches that are left from an earlier, wider split."""
    return f"part = {number}" if number else f"part NOT BETWEEN 1 AND {split.count - 1}"


def write_split(db: Database, checkpoint: int, lease: int, site: int, split: Split) -> None:
    """The site's row must have been written and released. Its worker gets partition 0."""
    sql = "UPDATE sites SET split = ?, next_owner = coalesce(next_owner, ?) WHERE id = ?"
    db.run(sql, encode(split), lease, site)
    for own in (partition_name(split.site, number) for number in range(1, split.count)):
        db.run(
            f"INSERT INTO sites (id, name, sort_name, parent, released_at, change_seq, checkpoint, ready, {_COPIED})"
            f" SELECT ?, ?, '', id, ?, ?, ?, 1, {_COPIED} FROM sites WHERE id = ?",
            *(site_id(own), own, db.now(), checkpoint, checkpoint, site),
        )


def write_first(db: Database, change: SiteChange, part: PartitionChange) -> None:
    """Writes what partition 0 needs beside the columns of any site."""
    site, own = change.site, inbox_condition(part.split, 0)
    if not change.busy:
        unread = f"EXISTS (SELECT 1 FROM inbox WHERE site = ? AND {own})"
        db.run(f"UPDATE sites SET ready = 1 WHERE id = ? AND {unread}", site, site)
    if part.ends_split:
        db.run("UPDATE sites SET split = NULL WHERE id = ?", site)
        db.run("DELETE FROM sites WHERE parent = ?", site)
    elif part.is_merging:
        merging = encode(replace(part.split, is_merging=True))
        db.run("UPDATE sites SET split = ? WHERE id = ?", merging, site)


def write_other(
    db: Database, checkpoint: int, lease: int, change: SiteChange, part: PartitionChange
) -> None:
    """Writes a further partition's row. Its counts are staged, as the site's row is another worker's."""
    own, is_done = (site_id(part.name), lease), part.is_merging and change.released
    db.run(
        "UPDATE sites SET saved_state = ?, ready = ?, checkpoint = ? WHERE id = ? AND lease = ?",
        *(encode(change.saved_state), int(change.busy and not is_done), checkpoint, *own),
    )
    if part.is_merging:
        db.run("UPDATE sites SET split = ? WHERE id = ? AND lease = ?", _ASKS_FOR_MERGE, *own)
    elif not change.busy:
        db.run(
            "UPDATE sites SET ready = 1 WHERE id = ? AND lease = ? AND EXISTS"
            " (SELECT 1 FROM inbox WHERE site = ? AND part = ?)",
            *(*own, change.site, part.number),
        )
    if change.released:
        db.run(
            "UPDATE sites SET lease = NULL, released_at = ?, needs_browser = ? WHERE id = ? AND lease = ?",
            *(db.now(), int(change.needs_browser), *own),
        )
    if part.is_merging or any(change.gained.values()):
        columns = (
            f"site, name, sort_name, has_links, seeded, standing, linked_by, checkpoint, {COUNTERS}"
        )
        update = (change.site, "", "", int(part.is_merging), 0, 0.0, 0, checkpoint)
        db.insert(f"site_updates ({columns})", [(*update, *change.gained.values())])


def merge_all(db: Database, checkpoint: int) -> None:
    """A run may begin with other settings, and with work that only the sites' own rows know of."""
    sql = "UPDATE sites SET split = ?, ready = 0, checkpoint = ? WHERE parent IS NOT NULL"
    db.run(sql, _ASKS_FOR_MERGE, checkpoint)
    db.run(
        "UPDATE sites SET ready = 1, checkpoint = ? WHERE id IN (SELECT parent FROM sites WHERE parent IS NOT NULL)",
        checkpoint,
    )
