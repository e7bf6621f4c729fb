"""Writes a worker's journal in one transaction."""

from collections.abc import Sequence

from gossamer.archive.segments import Growth
from gossamer.frontier.journal import Journal, SiteChange
from gossamer.frontier.records import Tally
from gossamer.frontier.site import Memory
from gossamer.settings import Settings
from gossamer.table import feed, inbox, leases, standing
from gossamer.table.database import Database, overwrite
from gossamer.table.rows import ADD_TALLY, CAPTURE, HOST, NEXT_DUE, URL, encode, host_row, url_row
from gossamer.web import limits
from gossamer.web.scope import stranger_verdict
from gossamer.web.urls import hash64

_CHANGING_URL_COLUMNS = URL.replace(" key,", "") + ", score, checkpoint"


def commit(
    db: Database,
    lease: int,
    journal: Journal,
    store: str,
    segments: Sequence[Growth],
    settings: Settings,
) -> None:
    """The segments' bytes must be durable first."""
    with db.checkpoint() as checkpoint:
        leases.renew(db, lease)
        db.insert(
            "segments (id, store, name, length)",
            [(growth.segment, store, growth.name, growth.length) for growth in segments],
            overwrite("id", "length"),
        )
        first = db.allocate("last_capture", len(journal.captures))
        rows = [(number, *row, checkpoint) for number, row in enumerate(journal.captures, first)]
        db.insert(f"captures (id, {CAPTURE}, checkpoint)", rows)
        feed.append(db, journal.changes)
        _write_frontier(db, checkpoint, journal.sites)
        inbox.keep_refusals(db, checkpoint, journal.refusals)
        for change in journal.sites:
            _write_site(db, checkpoint, change)
        inbox.post(db, checkpoint, journal.outgoing, stranger_verdict(settings))
        active = [change.site for change in journal.sites]
        standing.cast(db, checkpoint, journal.votes, active)
        if settings.forever:
            db.among(f"UPDATE sites SET due = {NEXT_DUE} WHERE id IN", active)
        _offer_again(db, checkpoint, [change.site for change in journal.sites if change.roots])
        gained = sum((change.gained for change in journal.sites), Tally())
        db.run(f"UPDATE crawl SET {ADD_TALLY}", *gained.values())
        sql = "UPDATE leases SET tickets = tickets - ? WHERE id = ? AND tickets > 0"
        db.run(sql, gained.pages, lease)


def _write_frontier(db: Database, checkpoint: int, changes: Sequence[SiteChange]) -> None:
    db.insert(
        f"urls (site, {URL}, score, checkpoint)",
        [
            (
                change.site,
                *url_row(change.site, host, url),
                None if url.state else score,
                checkpoint,
            )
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


def _write_site(db: Database, checkpoint: int, change: SiteChange) -> None:
    if change.mail_read:
        db.run("DELETE FROM inbox WHERE site = ? AND id <= ?", change.site, change.mail_read)
    memory = encode(change.memory) if change.memory != Memory() else None
    db.run(
        f"UPDATE sites SET {ADD_TALLY}, memory = ?, needs = ?, checkpoint = ?, ready = CASE WHEN ? OR EXISTS"
        " (SELECT 1 FROM inbox WHERE site = sites.id) THEN 1 ELSE 0 END WHERE id = ?",
        *change.gained.values(),
        *(memory, change.needs, checkpoint, change.busy, change.site),
    )
    if change.released:
        db.run("UPDATE sites SET lease = NULL, left_at = ? WHERE id = ?", db.now(), change.site)


def _offer_again(db: Database, checkpoint: int, grown: Sequence[int]) -> None:
    """A site whose scope has grown gets another look at the links that were outside it."""
    sql = (
        "SELECT id, name FROM sites WHERE EXISTS (SELECT 1 FROM refusals WHERE site = sites.id"
        " AND reason = 'scope') AND id IN"
    )
    for site, name in db.among(sql, grown):
        where = "site = ? AND reason = 'scope'"
        refused = inbox.refused_links(db, where, site, limit=limits.REFUSALS_PER_SITE)
        if refused:
            inbox.post(db, checkpoint, {name: [link for _, link in refused]}, None)
