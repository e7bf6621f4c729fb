"""Between parsing and recording a revisit: decide whether the page has changed.

This is the only place that does. The feed and the revisit policy take its verdict, and the reports
take the feed's. Every difference counts, unless time explains it or it differs again in a second
fetch. A revisit that brings the same bytes costs nothing here.
"""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gossamer import log
from gossamer.errors import GossamerError, Unavailable
from gossamer.fetch.response import Fetched
from gossamer.fetch.secrets import Secrets
from gossamer.frontier.recrawl.versions import signals_hash
from gossamer.frontier.site import Host
from gossamer.model.captures import Effect
from gossamer.model.reasons import FetchError
from gossamer.model.spots import Look, Spot
from gossamer.model.urls import Kind, Url, Version
from gossamer.page.extract.comparison import Reading, Served
from gossamer.page.extract.edits import Edit, edits_between
from gossamer.retrying import retry_async
from gossamer.settings import Settings
from gossamer.storage.reading import DamagedRecord
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.history import readings
from gossamer.table.history.reader import CapturePruned, CaptureReader
from gossamer.worker.steps.content import QUICK_BYTES
from gossamer.worker.steps.fetch import UrlFetcher
from gossamer.worker.steps.parse import Parsed, Parser

if TYPE_CHECKING:
    from gossamer.worker.rendering.renderer import Renderer
    from gossamer.worker.sync.table_client import TableClient

_LARGEST_READ = 16 << 20  # a larger body is compared by its digest
_LARGEST_FETCHED_AGAIN = 2 * QUICK_BYTES
_LAST_ATTEMPT_THAT_ASKS = 1  # a server may refuse every request that follows another


class Comparer:
    """Compares a page with its stored version, and fetches it again where that may decide."""

    def __init__(
        self,
        settings: Settings,
        table: "TableClient",
        storage: CrawlStorage,
        fetcher: UrlFetcher,
        renderer: "Renderer | None",
        parser: Parser,
        secrets: Secrets,
    ) -> None:
        self._settings, self._storage, self._secrets = settings, storage, secrets
        self._table = table
        self._fetcher, self._renderer, self._parser = fetcher, renderer, parser

    async def judge(self, host: Host, url: Url, parsed: Parsed, before: Version) -> Parsed:
        """Returns the response to record. It has no verdict if the stored page cannot be read."""
        if url.kind != Kind.PAGE or parsed.found.sitemap or parsed.unrendered:
            return parsed
        if parsed.original:
            parsed = await self._with_new_signals(host, url, parsed, before)
        if parsed.original or parsed.effect != Effect.PAGE:
            return parsed
        if not (old := await self._stored(host, url)):
            return parsed
        try:
            return await self._compare(host, url, parsed, before, old)
        except (GossamerError, OSError):
            raise
        except Exception as error:  # as in parsing, one odd page must not end the worker
            log.warn(f"gossamer: comparing {url.url} raised {error!r:.200}; it counts as changed")
            return replace(parsed, is_changed=True)

    async def _with_new_signals(
        self, host: Host, url: Url, parsed: Parsed, before: Version
    ) -> Parsed:
        """A header such as X-Robots-Tag is content too, so a page with a new one is stored whole."""
        fetched: Fetched | None = parsed.fetched
        head = parsed.fetched.response.head
        if head.status == 304:
            is_new = signals_hash(head) not in (0, before.signals_hash)
            fetched = await self._fetch_again(host, url, 0.0) if is_new else None
        if not fetched or signals_hash(fetched.response.head) == before.signals_hash:
            return parsed
        return await self._parser.parse(host.site, url, fetched, replace(before, digest=b""))

    async def _stored(self, host: Host, url: Url) -> Served | None:
        stored = await self._table.call(lambda db: readings.last_page(db, host.site.id, url.key))
        if not stored:
            return None
        try:
            return await retry_async(
                lambda: asyncio.to_thread(
                    readings.served, CaptureReader(self._storage, in_order=False), stored
                ),
                Unavailable,
            )
        except (DamagedRecord, CapturePruned):
            return None

    async def _compare(
        self, host: Host, url: Url, parsed: Parsed, before: Version, stored: Served
    ) -> Parsed:
        site, first = host.site, parsed.fetched
        noise, was_still = site.noise, before.checked > before.stored_at
        on_thread = partial(self._parser.on_thread, site, url)
        # To begin or to stop rendering a page is no change of it.
        read = partial(self._reading, host, as_rendered=bool(stored.rendering and first.rendering))
        old, new = read(stored), read(_served(first))
        varied: set[int] = set()

        def is_noise(spot: Spot) -> bool:
            return spot.key in varied or noise.is_noise(spot, url.key, was_still=was_still)

        def unexplained(edits: Sequence[Edit]) -> list[Edit]:
            return [edit for edit in edits if not edit.is_covered(is_noise)]

        edits = unexplained(await on_thread(lambda: edits_between(old.outline, new.outline)))
        asked, learned = 0, dict[int, Spot]()
        while edits and _may_be_noise(url, first, edits):
            spots = [spot for edit in edits for spot in edit.spots if not is_noise(spot)]
            if asked >= min(map(noise.fetches_to_decide, spots)):
                noise.note_steady(spots)
                break
            asked += 1
            # A time that is not that of the fetch, as when a link expires, needs a second to move.
            wait = any(spot.look == Look.TIME for spot in spots)
            if not (again := await self._fetch_again(host, url, first.response.time + wait)):
                break
            if again.response.head.status in (429, 503):
                return await self._parser.parse(site, url, again, before)  # it is tried later
            if not _is_like(again, first):
                break
            later = read(_served(again))
            moved, from_old = await on_thread(partial(_edits_to, later, new, old))
            if _share([edit for edit in moved if None in (edit.old, edit.new)], new) > 0.5:
                break  # it is another page, such as a notice of maintenance
            varied.update(spot.key for edit in moved for spot in edit.spots)
            # A page that is mostly drawn at random says nothing of the others of its template.
            is_typical = _share([edit for edit in moved if edit.values is None], new) <= 0.5
            learned |= {spot.key: spot for edit in moved * is_typical for spot in edit.spots}
            if all(edit.values == [] for edit in from_old):
                # An edit that has not reached all of a site's servers must still be found later.
                parsed, edits = await self._parser.parse(site, url, again, before), []
            edits = unexplained(edits)
        noise.note_varied(learned.values(), url.key)
        parsed.is_changed = bool(edits)
        return parsed

    def _reading(self, host: Host, served: Served, *, as_rendered: bool) -> Reading:
        selectors = self._settings.selectors_for(host.site.name)
        served = served if as_rendered else served._replace(rendering=None)
        return Reading(served, selectors, self._secrets.hide, _LARGEST_READ)

    async def _fetch_again(self, host: Host, url: Url, not_before: float) -> Fetched | None:
        """Sends an unconditional request, in the host's next turn and on the slot that it holds."""
        limiter, version, now = host.limiter, url.version, time.monotonic()
        if limiter.paused_until > now or host.state.parked or host.site.policy.hold:
            return None
        turn = max(limiter.open_at, now + min(not_before - time.time(), 1.0), now)
        if limiter.gap:
            limiter.open_at = turn + limiter.gap
        await asyncio.sleep(turn - now)
        url.version = version and replace(version, etag="", last_modified="")
        try:
            fetched = await self._fetcher.fetch_url(host, url)
            return await self._renderer.render(host, url, fetched) if self._renderer else fetched
        except FetchError:
            return None
        finally:
            url.version = version


def _served(fetched: Fetched) -> Served:
    response = fetched.response
    return Served(fetched.url, response.time, response.head, response.body, fetched.rendering)


def _may_be_noise(url: Url, fetched: Fetched, edits: Sequence[Edit]) -> bool:
    """Noise takes the place of other noise, so a page that has only grown or shrunk has changed."""
    is_one_way = all(edit.old is None for edit in edits) or all(edit.new is None for edit in edits)
    is_cheap = fetched.response.body.size <= _LARGEST_FETCHED_AGAIN
    return is_cheap and url.attempts <= _LAST_ATTEMPT_THAT_ASKS and not is_one_way


def _is_like(again: Fetched, first: Fetched) -> bool:
    has_same_status = again.response.head.status == first.response.head.status
    is_whole = not again.response.truncation and bool(again.rendering) == bool(first.rendering)
    return has_same_status and is_whole


def _edits_to(later: Reading, *earlier: Reading) -> list[list[Edit]]:
    return [edits_between(reading.outline, later.outline) for reading in earlier]


def _share(edits: Sequence[Edit], page: Reading) -> float:
    return sum(edit.size for edit in edits) / sum(len(line.text) for line in page.outline.lines)
