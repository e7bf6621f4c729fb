"""A worker's checkpoints: bytes to the archive, then one transaction."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from gossamer.frontier.journal import Journal
from gossamer.frontier.links.router import Router
from gossamer.frontier.site import Site
from gossamer.model.urls import Url
from gossamer.storage.copies import Copies
from gossamer.storage.segments import SegmentAppend
from gossamer.table.crawl.commit import Committer, commit, forward
from gossamer.table.db.database import Database
from gossamer.worker.config import WorkerConfig
from gossamer.worker.steps.record import Recorder
from gossamer.worker.sync.executor import Line
from gossamer.worker.sync.leased_sites import is_done_with
from gossamer.worker.sync.quota import Allowance

CHECKPOINT_SECONDS = 0.5
_MOST_UNWRITTEN = 64 << 20
_MOST_LINKS = 50_000  # pages can bring new links faster than the table takes them
_SHORTEST_SEGMENT_SECONDS = 1.0
_SLOW_WRITE_SECONDS = 0.1


class Checkpoints:
    def __init__(
        self,
        db: Database,
        line: Line,
        config: WorkerConfig,
        router: Router,
        recorder: Recorder,
        allowance: Allowance,
    ) -> None:
        self.uploads = Line(config.lease)
        self._db, self._line, self._store = db, line, config.storage.open_store()
        self._router, self._frontier = router, router.frontier
        self._recorder, self._allowance = recorder, allowance
        settings, seals = router.frontier.settings, not self._store.appends
        self._author = Committer(config.lease, config.location, config.storage.archive, settings)
        self._copies = Copies(Path(config.copies)) if config.copies and seals else None
        self._every = settings.segment_time if seals else CHECKPOINT_SECONDS
        self._largest = settings.segment_size if seals else _MOST_UNWRITTEN
        self._most_links = _MOST_LINKS * (5 if seals else 1)
        self._number = 0
        self._made_at = self._forwarded_at = time.monotonic()

    @property
    def next_at(self) -> float:
        return self._forwarded_at + CHECKPOINT_SECONDS

    def is_full(self, in_flight: int = 0) -> bool:
        recorder = self._recorder
        return (
            recorder.uncommitted_bytes >= self._allowance.bytes
            or recorder.uncommitted_captures + in_flight >= self._allowance.captures
            or recorder.writer.unwritten > self._largest
            or self._frontier.journal.links > self._most_links
        )

    def is_pressing(self, *, idle: bool) -> bool:
        journal = self._frontier.journal
        if not journal.touched:
            return False
        if self._store.appends:
            return journal.urgent or idle or self.is_full()
        is_empty = not self._recorder.writer.unwritten
        return self.is_full() or (
            idle and (is_empty or time.monotonic() - self._made_at > _SHORTEST_SEGMENT_SECONDS)
        )

    def is_due(self, now: float) -> bool:
        """A site on its way out does not wait for a segment to fill."""
        if (age := now - self._made_at) >= self._every:
            return True
        leaving = [site for site in self._frontier.sites.values() if site.leaving]
        return bool(leaving) and age > (
            CHECKPOINT_SECONDS if any(site.in_flight for site in leaving) else 0.05
        )

    async def forward(self, now: float) -> None:
        """Between checkpoints that are far apart."""
        journal = self._frontier.journal
        if now < self.next_at and not journal.urgent:
            return
        self._forwarded_at = now
        hosts = (
            [(s.id, host.state) for s in journal.touched for host in s.changed_hosts]
            if journal.urgent
            else []
        )
        outgoing, journal.outgoing, journal.urgent = journal.outgoing, defaultdict(list), False
        if outgoing or hosts:
            await self._line.call(lambda: forward(self._db, self._author, outgoing, hosts))

    async def make(self, meanwhile: Callable[[], Awaitable[object]]) -> None:
        """`meanwhile` keeps the lease and the crawl going while the archive is slow or away."""
        frontier, now = self._frontier, time.monotonic()
        self._made_at = self._forwarded_at = now
        released = {site for site in frontier.sites.values() if is_done_with(site, now)}
        if not (frontier.journal.touched or released):
            return
        journal, frontier.journal = frontier.journal, Journal()
        written = self._close(journal, released, now)
        appends, downloaded = self._recorder.writer.take(), self._recorder.uncommitted_bytes
        # Bytes before rows: a row must never point at bytes that a power cut could lose.
        if appends:
            upload = asyncio.ensure_future(self.uploads.call(lambda: self._write(appends)))
            while not (await asyncio.wait([upload], timeout=_SLOW_WRITE_SECONDS))[0]:
                await meanwhile()
            upload.result()
        self._number += 1
        await self._line.call(
            lambda: commit(self._db, self._author, self._number, journal, appends)
        )
        self._recorder.uncommitted_bytes -= downloaded
        self._allowance.bytes -= downloaded
        self._recorder.uncommitted_captures -= len(journal.captures)
        self._allowance.captures -= len(journal.captures)
        for site in released:
            site.forget()
        for site, urls in written.items():
            if site in released:
                continue
            for url in urls:
                site.let_go(url)
            for host in {site.host_of(url) for url in urls if url.active}:
                for url in frontier.spill(host):
                    self._router.credit.open(site.name, url)

    def _close(self, journal: Journal, released: set[Site], now: float) -> dict[Site, list[Url]]:
        frontier = self._frontier
        written = {site: list(site.changed_urls.values()) for site in journal.touched | released}
        for site, urls in written.items():
            if site.unsure:
                # Their page is about to count as done, so they must not live in memory alone.
                journal.outgoing[site.name] += site.unsure
                site.unsure = []
            # One that leaves on new terms may have work under them.
            busy = site.leaving or frontier.is_busy(site)
            site.idle_since = None if busy else site.idle_since or now
            if busy and not site.leaving:
                released.discard(site)
            needs = None if busy else frontier.level_needed(site)
            journal.close_site(
                site,
                list(map(frontier.score, urls)),
                busy=busy,
                released=site in released,
                needs=needs,
            )
        for site in released:
            frontier.drop(site)
        return written

    def _write(self, appends: Sequence[SegmentAppend]) -> None:
        for append in appends:
            self._store.write(append.name, append.pieces)
            if self._copies:
                self._copies.keep(append.name, append.pieces, self._frontier.settings.local_copies)
