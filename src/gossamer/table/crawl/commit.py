"""Writes a worker's batch of changes in one transaction."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gossamer.frontier.journal import Batch, SiteChange
from gossamer.frontier.stored import SavedState
from gossamer.model.counters import Counters
from gossamer.model.sites import HostState
from gossamer.model.urls import Link
from gossamer.settings import Settings
from gossamer.storage.segments import SegmentAppend
from gossamer.table.cluster import leases
from gossamer.table.cluster.registry import WorkerLocation
from gossamer.table.crawl import inbox, reparsing, site_rank, time_series
from gossamer.table.db.database import Database, overwrite
from gossamer.table.db.rows import (
    ADD_COUNTERS,
    CAPTURE,
    COUNTERS,
    HOST,
    NEXT_DUE,
    URL,
    encode,
    host_row,
    url_row,
)
from gossamer.table.history import feed
from gossamer.web.rules import limits
from gossamer.web.rules.scope import unseeded_site_verdict
from gossamer.web.urls.keys import hash64

_CHANGING_URL_COLUMNS = URL.replace(" key,", "") + ", score, checkpoint"


class Committer(NamedTuple):
    """The worker that a commit comes from."""

    lease: int
    location: WorkerLocation
    store: str
    settings: Settings

    def send_links(
        self, db: Database, checkpoint: int, outgoing: Mapping[str, Sequence[Link]]
    ) -> None:
        region = None if self.settings.placement == "fair" else self.location.region
        inbox.send_links(
            db,
            checkpoint,
            outgoing,
            unseeded_site_verdict(self.settings),
            inbox.FoundBy(self.lease, region),
        )


def commit_urgent(
    db: Database,
    committer: Committer,
    outgoing: Mapping[str, Sequence[Link]],
    hosts: Sequence[tuple[int, HostState]],
) -> None:
    """Commits what must not wait for a segment to be finished: links for other workers, and hosts' pauses."""
    with db.checkpoint() as checkpoint:
        leases.renew(db, committer.lease)
        committer.send_links(db, checkpoint, outgoing)
        # Their robots.txt is left out, as the sitemaps that it names are not committed yet.
        bare = [
            (site, *host_row(host._replace(robots=None, parked=None)), checkpoint)
            for site, host in hosts
        ]
        db.insert(
            f"hosts (site, {HOST}, checkpoint)",
            bare,
            overwrite("site, number", "not_before, checkpoint"),
        )


def commit(
    db: Database,
    committer: Committer,
    number: int,
    batch: Batch,
    segments: Sequence[SegmentAppend],
) -> None:
    """Commits one checkpoint. The segments' bytes must be durable first.

    `number` counts the lease's commits, so that one whose answer was lost can be sent again.
    """
    lease, location, store, settings = committer
    with db.checkpoint() as checkpoint:
        leases.renew(db, lease)
        if not db.rows(
            "UPDATE leases SET commits = ? WHERE id = ? AND commits < ? RETURNING id",
            number,
            lease,
            number,
        ):
            return
        db.insert(
            "segments (id, store, name, length, node, rack)",
            [(g.segment, store, g.name, g.length, location.node, location.rack) for g in segments],
            overwrite("id", "length"),
        )
        first = db.allocate("last_capture", len(batch.captures))
        rows = [(number, *row, checkpoint) for number, row in enumerate(batch.captures, first)]
        db.insert(f"captures (id, {CAPTURE}, checkpoint)", rows)
        db.insert(
            "extracts (name, capture, data)",
            [(view, first + at, data) for at, view, data in batch.extracts],
        )
        reparsing.replace_extracts(db, batch.reextracts.values())
        time_series.add(db, batch.captures)
        feed.append(db, batch.changes)
        _write_frontier(db, checkpoint, batch.sites)
        inbox.keep_refusals(db, checkpoint, batch.refusals)
        _write_sites(db, checkpoint, batch.sites)
        committer.send_links(db, checkpoint, batch.outgoing)
        active = [change.site for change in batch.sites]
        site_rank.add_links(db, checkpoint, batch.site_links, active)
        if settings.forever:
            db.among(f"UPDATE sites SET due = {NEXT_DUE} WHERE id IN", active)
        _requeue_out_of_scope(
            db, checkpoint, [change.site for change in batch.sites if change.roots]
        )
        gained = sum((change.gained for change in batch.sites), Counters())
        db.run(f"UPDATE crawl SET {ADD_COUNTERS}", *gained.values())
        sql = "UPDATE leases SET permits = permits - ? WHERE id = ? AND permits > 0"
        db.run(sql, gained.pages, lease)


def _write_frontier(db: Database, checkpoint: int, changes: Sequence[SiteChange]) -> None:
    db.insert(
        f"urls (site, {URL}, score, checkpoint)",
        [
            url_row(change.site, host, url, score, checkpoint)
            for change in changes
            for host, url, score in change.urls
        ],
        overwrite("site, key", _CHANGING_URL_COLUMNS),
    )
    db.insert(
        f"hosts (site, {HOST}, checkpoint)",
        [(change.site, *host_row(host), checkpoint) for change in changes for host in change.hosts],
        overwrite("site, number", f"{HOST.removeprefix('number, origin,')}, checkpoint"),
    )
    db.insert(
        "roots (site, key, authority, directory, checkpoint)",
        [
            (change.site, hash64("".join(root).encode()), *root, checkpoint)
            for change in changes
            for root in change.roots
        ],
    )


def _write_sites(db: Database, checkpoint: int, changes: Sequence[SiteChange]) -> None:
    """Uses a few statements however many sites there are, as other writers are waiting."""
    read = {change.site: change.last_inbox_batch for change in changes}
    batches = db.among("SELECT site, id FROM inbox WHERE site IN", list(read))
    unread = {site for site, batch in batches if batch > read[site]}
    taken = [(site, batch) for site, batch in batches if batch <= read[site]]
    db.among("DELETE FROM inbox WHERE site IN", list({site for site, _ in taken} - unread))
    for site in unread.intersection(site for site, _ in taken):
        db.run("DELETE FROM inbox WHERE site = ? AND id <= ?", site, read[site])
    rows = [
        (
            *(change.site, "", "", 0, *change.gained.values()),
            encode(change.saved_state) if change.saved_state != SavedState() else None,
            *(change.needed_multiplier, checkpoint, int(change.busy or change.site in unread)),
        )
        for change in changes
    ]
    # Every row exists, so this is an update of many rows in a form that both databases know.
    sums = ", ".join(
        f"{name} = sites.{name} + excluded.{name}" for name in Counters.__struct_fields__
    )
    db.insert(
        f"sites (id, name, sort_name, change_seq, {COUNTERS}, saved_state, needed_multiplier, checkpoint, ready)",
        rows,
        f"{overwrite('id', 'saved_state, needed_multiplier, checkpoint, ready')}, {sums}",
    )
    released = [change.site for change in changes if change.released]
    db.among("UPDATE sites SET lease = NULL, released_at = ? WHERE id IN", released, db.now())
    for change in changes:
        if change.released and change.region:
            db.run("UPDATE sites SET region = ? WHERE id = ?", change.region, change.site)


def _requeue_out_of_scope(db: Database, checkpoint: int, grown: Sequence[int]) -> None:
    """Sends the links that were outside a site's scope back to its inbox, as the scope has grown."""
    sql = (
        "SELECT id, name FROM sites WHERE EXISTS (SELECT 1 FROM refusals WHERE site = sites.id"
        " AND reason = 'scope') AND id IN"
    )
    for site, name in db.among(sql, grown):
        where = "site = ? AND reason = 'scope'"
        refused = inbox.refused_links(db, where, site, limit=limits.REFUSALS_PER_SITE)
        if refused:
            inbox.send_links(db, checkpoint, {name: [link for _, link in refused]}, None)
