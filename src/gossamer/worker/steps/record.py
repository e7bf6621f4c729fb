"""Reads a response and makes it a capture: on the event loop if it is small, else on a thread."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec

from gossamer.extract.page import Page
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.journal import Extract
from gossamer.frontier.recrawl.versions import is_revisit
from gossamer.frontier.site import Site
from gossamer.model.captures import Capture
from gossamer.model.reasons import Reason, Verdict
from gossamer.model.urls import Kind, Link, Version
from gossamer.storage.records import Original, RecordPair, digest_of, exchange_records
from gossamer.storage.segments import SegmentWriter
from gossamer.web.rules import limits
from gossamer.web.urls.resolve import resolve
from gossamer.worker.crash_marker import ON_LOOP, ON_THREAD, CrashMarker
from gossamer.worker.hooks import HookResults
from gossamer.worker.steps.fetch import Fetched
from gossamer.worker.steps.parse import QUICK_BYTES, ParseResult, ResponseParser, TooSlowForTheLoop


class Digested(msgspec.Struct, gc=False):
    findings: ParseResult
    digest: bytes
    records: RecordPair
    original: float | None


class Recorder:
    def __init__(
        self,
        frontier: Frontier,
        writer: SegmentWriter,
        note: CrashMarker,
        harvest: Callable[[Page], HookResults] | None,
    ) -> None:
        self._harvest = harvest
        self.uncommitted_captures = 0
        self.writer = writer
        self.uncommitted_bytes = 0  # as downloaded
        self.statuses: Counter[int] = Counter()
        self._frontier = frontier
        self._note = note
        self._reader = ResponseParser(frontier.token, with_assets=frontier.settings.assets)
        # One thread, so that only one huge page is in memory at a time.
        self._thread = ThreadPoolExecutor(1)

    async def digest(
        self, site: Site, link: Link, fetched: Fetched, before: Version | None = None
    ) -> Digested:
        # A plugin may be slow, so it never reads a page on the loop.
        if fetched.response.body.size <= QUICK_BYTES and not self._harvest:
            try:
                return self._digest(site, link, fetched, before, QUICK_BYTES, ON_LOOP)
            except TooSlowForTheLoop:
                pass
        return await asyncio.get_running_loop().run_in_executor(
            self._thread, self._digest, site, link, fetched, before, limits.DECODED_BYTES, ON_THREAD
        )

    def record(self, site: Site, link: Link, fetched: Fetched, digested: Digested) -> Capture:
        """The caller settles the URL before it next awaits, so one checkpoint takes both."""
        response, findings = fetched.response, digested.findings
        location, kind = response.head.location, Kind.SITEMAP if findings.sitemap else link.kind
        capture = Capture(
            site.id,
            link.key,
            fetched.url,
            int(kind),
            response.time,
            response.head.status,
            findings.mime,
            response.body.size,
            digested.digest,
            findings.signals,
            response.truncation and str(response.truncation.cut),
            location and resolve(fetched.url, location),
            digested.original,
            *self.writer.append(digested.records),
            len(digested.records.request),
        )
        journal = self._frontier.journal
        for view, rows in findings.rows:
            journal.extracts.append(Extract(len(journal.captures), view, rows))
        journal.captures.append(capture)
        self.uncommitted_captures += 1
        self._frontier.journal.touched.add(site)
        size = len(response.head.raw) + response.body.size
        site.gained.captures += 1
        self.statuses[capture.status] += 1
        site.gained.bytes += size
        self.uncommitted_bytes += size
        return capture

    def _digest(
        self,
        site: Site,
        link: Link,
        fetched: Fetched,
        before: Version | None,
        limit: int,
        slot: int,
    ) -> Digested:
        self._note.reading(slot, site.id, link.key)
        try:
            findings = self._reader.read(link, fetched.response, limit)
        except (TooSlowForTheLoop, OSError):
            raise
        except Exception as error:
            findings = ParseResult(
                "", flaw=Verdict(Reason.CRASH, f"reading it raised {error!r:.200}")
            )
        finally:
            self._note.reading(slot)
        response, original = fetched.response, None
        digest = digest_of(response.body)
        if before and is_revisit(
            before, response.head.status, None if response.truncation else digest
        ):
            original, digest = Original(before.stored_at, before.digest), before.digest
        elif (
            self._harvest
            and link.kind == Kind.PAGE
            and 200 <= response.head.status < 300
            and not (response.truncation or findings.sitemap)
        ):
            self._note.reading(slot, site.id, link.key)
            page = Page(fetched.url, response.time, response.head, response.body.start(limit))
            findings.added, findings.rows, failure = self._harvest(page)
            findings.flaw = findings.flaw or failure
            self._note.reading(slot)
        records = exchange_records(fetched.url, fetched.request, response, digest, original)
        return Digested(findings, digest, records, original.time if original else None)
