"""What a checkpoint writes for the sites that its worker holds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from gossamer.frontier.journal import SiteChange
from gossamer.frontier.links.out_of_scope import unpack_keys
from gossamer.frontier.stored import SavedState
from gossamer.model.counters import Counters
from gossamer.model.reasons import Reason
from gossamer.model.urls import Link, Refusal
from gossamer.settings import Settings
from gossamer.table.crawl import deferred_links, inbox, out_of_scope
from gossamer.table.db.database import Database, overwrite
from gossamer.table.db.rows import (
    COUNTERS,
    HOST,
    NEXT_DUE,
    URL,
    decode_link,
    encode,
    host_row,
    url_row,
)
from gossamer.web.rules.scope import SiteScope
from gossamer.web.urls.keys import hash64

_CHANGING_URL_COLUMNS = URL.replace(" key,", "") + ", score, checkpoint"
_SUMS = ", ".join(f"{name} = sites.{name} + excluded.{name}" for name in Counters.__struct_fields__)


class OwnSites:
    """Writes sites' changes with a few statements. Make it in one round trip, and `write` it in the next."""

    def __init__(self, db: Database, changes: Sequence[SiteChange]) -> None:
        self._db, self._changes = db, changes
        self._sealed = db.rows("SELECT checkpoint FROM crawl")
        self._batches = db.among(
            "SELECT site, checkpoint, id FROM inbox WHERE checkpoint <= (SELECT checkpoint FROM crawl) AND site IN",
            [change.site for change in changes],
        )
        widened = [change.site for change in changes if change.roots]
        self._refused = db.among(
            f"SELECT site, key, url, link FROM refusals r WHERE reason = '{Reason.SCOPE}' AND NOT"
            " EXISTS (SELECT 1 FROM urls u WHERE u.site = r.site AND u.key = r.key) AND site IN",
            widened,
        )
        self._packed = db.among("SELECT site, keys, pages FROM out_of_scope WHERE site IN", widened)

    def write(self, checkpoint: int, refusals: Iterable[Refusal], settings: Settings) -> None:
        self._write_frontier(checkpoint)
        out_of_scope.write(self._db, checkpoint, self._changes)
        deferred_links.write(self._db, checkpoint, self._changes)
        self._delete_read_batches()
        self._write_sites(checkpoint)
        if settings.forever:
            sites = [change.site for change in self._changes]
            self._db.among(f"UPDATE sites SET due = {NEXT_DUE} WHERE id IN", sites)
        if widened := {change.site: change for change in self._changes if change.roots}:
            self._requeue_in_scope(checkpoint, widened, refusals, settings.scope)

    def _write_frontier(self, checkpoint: int) -> None:
        db, changes = self._db, self._changes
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
            [(c.site, *host_row(host), checkpoint) for c in changes for host in c.hosts],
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

    def _delete_read_batches(self) -> None:
        read = {change.site: change.last_inbox_batch for change in self._changes}
        unread = {row[0] for row in self._batches if row[1:] > read[row[0]]}
        taken = {row[0] for row in self._batches if row[1:] <= read[row[0]]}
        sql = "DELETE FROM inbox WHERE checkpoint <= ? AND site IN"
        self._db.among(sql, list(taken - unread), self._sealed[0][0])
        for site in taken & unread:
            sql = "DELETE FROM inbox WHERE site = ? AND (checkpoint, id) <= (?, ?)"
            self._db.run(sql, site, *read[site])

    def _write_sites(self, checkpoint: int) -> None:
        db, changes = self._db, self._changes
        rows = [
            (
                *(change.site, "", "", 0, *change.gained.values()),
                encode(change.saved_state) if change.saved_state != SavedState() else None,
                *(change.needed_multiplier, checkpoint, int(change.busy), change.region),
            )
            for change in changes
        ]
        # Every row exists, so this is an update of many rows in a form that both databases know.
        db.insert(
            f"sites (id, name, sort_name, change_seq, {COUNTERS}, saved_state, needed_multiplier, checkpoint, ready, region)",
            rows,
            f"{overwrite('id', 'saved_state, needed_multiplier, checkpoint, ready')}, {_SUMS},"
            " region = CASE WHEN (SELECT map_version FROM crawl) > 0"
            " THEN coalesce(excluded.region, sites.region) ELSE sites.region END",
        )
        # The rows are locked now. A batch that this misses is sealed later, which wakes its site.
        db.among(
            "UPDATE sites SET ready = 1 WHERE (SELECT min(id) FROM inbox WHERE site = sites.id) IS NOT NULL AND id IN",
            [change.site for change in changes if not change.busy],
        )
        released = [change.site for change in changes if change.released]
        db.among("UPDATE sites SET lease = NULL, released_at = ? WHERE id IN", released, db.now())
        for change in changes:
            if change.needs_browser:
                db.run("UPDATE sites SET needs_browser = 1 WHERE id = ?", change.site)
            if change.released and change.region:
                db.run("UPDATE sites SET region = ? WHERE id = ?", change.region, change.site)

    def _requeue_in_scope(
        self,
        checkpoint: int,
        widened: Mapping[int, SiteChange],
        refusals: Iterable[Refusal],
        scope: str,
    ) -> None:
        """Sends the refused links that the new roots bring into scope back to their sites' inboxes."""
        scopes = {site: SiteScope(scope, change.roots) for site, change in widened.items()}
        found: dict[int, dict[int, Link]] = {site: {} for site in widened}
        for site, link in self._refused_links(widened, refusals):
            if scopes[site].contains(link.url):
                found[site].setdefault(link.key, link)
        for site, by_key in found.items():
            for _, url, _ in widened[site].urls if by_key else ():
                by_key.pop(url.key, None)
        links = {site: list(by_key.values()) for site, by_key in found.items() if by_key}
        inbox.deliver(self._db, checkpoint, links, list(links))

    def _refused_links(
        self, widened: Mapping[int, SiteChange], refusals: Iterable[Refusal]
    ) -> Iterator[tuple[int, Link]]:
        for site, key, url, stored in self._refused:
            yield site, replace(decode_link(stored), url=url, key=key)
        for site, keys, pages in self._packed:
            yield from ((site, link) for link in out_of_scope.links_in(site, keys, pages))
        for site, link, verdict in refusals:
            if site in widened and verdict.reason == Reason.SCOPE:
                yield site, link
        for site, change in widened.items():
            for page in change.out_of_scope[: change.refused_before_roots]:
                yield from ((site, link) for link in page.links(site, unpack_keys(page.keys)))
