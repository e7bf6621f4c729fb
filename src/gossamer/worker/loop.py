"""The crawl loop: start what is due, and let the keeper carry the results to the table."""

import asyncio
import resource
import time
from collections.abc import Coroutine
from typing import Any

from msgspec.structs import replace

from gossamer.fetch.http1.transport import Http1Transport
from gossamer.fetch.request import RequestWriter
from gossamer.frontier.frontier import Frontier
from gossamer.frontier.links.router import Router
from gossamer.frontier.queues.host import Host
from gossamer.storage.segments import SegmentWriter
from gossamer.table.db import meta
from gossamer.worker.config import WorkerConfig
from gossamer.worker.crash_marker import CrashMarker
from gossamer.worker.hooks import Hooks
from gossamer.worker.steps.addresses import Addresses
from gossamer.worker.steps.fetch import Fetcher
from gossamer.worker.steps.record import Recorder
from gossamer.worker.steps.results import Visitor
from gossamer.worker.steps.robots import Preparer
from gossamer.worker.sync.coordinator import Keeper

_SWEEP_SECONDS = 0.25
_DRAIN_SECONDS = 1.0
_SPARE_FILES = 64
_STARTS_AT_ONCE = 64  # thousands of handshakes in one turn of the loop would cost the lease


class Worker:
    def __init__(self, config: WorkerConfig, note: CrashMarker) -> None:
        (db := config.storage.open_table()).expect_short_statements()
        settings = meta.settings(db)
        settings = replace(
            settings, connections=config.location.connections or settings.connections
        )
        self._note = note
        self._loop = asyncio.get_running_loop()
        # A request needs a socket and perhaps a file for its body. Idle sockets get the rest.
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_FILES
        self._most_in_flight = max(1, min(settings.connections, files // 3))
        idle_limit = min(settings.connections + 1000, files - 2 * self._most_in_flight)

        self._frontier = frontier = Frontier(settings, time.monotonic, time.time)
        router = Router(frontier, meta.sites(db))
        seals = not config.storage.open_store().appends
        writer = SegmentWriter(meta.get(db, "id", ""), config.lease, settings.agent, seals=seals)
        hooks = Hooks(config.plugins)
        frontier.veto = hooks.refusal if hooks.has("accept_url") else None
        router.weigh = hooks.factor if hooks.has("score_link") else None
        requests = RequestWriter(settings, hooks.edit if hooks.has("change_request") else None)
        recorder = Recorder(frontier, writer, note, hooks.harvest if hooks.reads_pages else None)
        self._addresses = addresses = Addresses(frontier, config.access.proxies)
        self._fetcher = fetcher = Fetcher(
            Http1Transport(settings, config.access.proxies, idle_limit, config.location.bind),
            requests,
            config.access,
        )
        router.cookies_for = fetcher.cookies_for
        self._preparer = Preparer(router, addresses, fetcher, recorder)
        self._visitor = Visitor(router, addresses, fetcher, recorder)
        self._keeper = Keeper(db, config, router, addresses, fetcher, recorder, self._dispatch)

        self._tasks: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at, self._will_dispatch = 0.0, False
        self._stopped: asyncio.Future[None] = self._loop.create_future()

    def stop(self, failure: BaseException | None = None) -> None:
        if self._stopped.done():
            return
        if failure:
            self._stopped.set_exception(failure)
        else:
            self._stopped.set_result(None)

    async def run(self) -> None:
        """Returns when the crawl has no work left, or after `stop`."""
        self._sweep(time.monotonic())
        keeping = self._loop.create_task(self._keeper.run())
        keeping.add_done_callback(lambda task: self.stop(task.exception()))
        await self._stopped
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_DRAIN_SECONDS)
        for task in self._tasks:
            task.cancel()
        self._keeper.finish()
        await keeping
        await self._keeper.checkpoint()
        await self._keeper.hand_over()
        self._fetcher.client.close()
        await self._addresses.close()

    def _dispatch(self) -> None:
        frontier, now, self._will_dispatch = self._frontier, time.monotonic(), False
        enough = len(self._tasks) + _STARTS_AT_ONCE
        while len(self._tasks) < self._most_in_flight:
            if len(self._tasks) == enough:
                self._wake_at(now, now)
                break
            if self._stopped.done() or not self._keeper.has_room(now, len(self._tasks)):
                break
            if (host := frontier.next_due(now)) is None:
                self._wake_at(frontier.next_at, now)
                break
            if host.needs_address(now):
                host.preparing = True
                self._spawn(host, self._preparer.find_address(host))
            elif not host.barred and host.needs_robots(time.time()):
                host.preparing = True
                frontier.scheduler.start(host, now)
                self._spawn(host, self._preparer.read_robots(host))
            elif url := frontier.take(host):
                frontier.scheduler.start(host, now)
                self._spawn(host, self._visitor.visit(host, url))
                frontier.wake(host)
        self._keeper.notice(len(self._tasks))

    def _spawn(self, host: Host, step: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            host.site.in_flight -= 1
            host.preparing = False if prepares else host.preparing
            if not task.cancelled() and (failure := task.exception()):
                self.stop(failure)
            self._frontier.journal.touched.add(host.site)
            self._frontier.wake(host)
            if not self._will_dispatch:  # once for all that end in this turn of the loop
                self._will_dispatch = True
                self._loop.call_soon(self._dispatch)

        prepares = host.preparing
        host.site.in_flight += 1
        self._tasks.add(task := self._loop.create_task(step))
        task.add_done_callback(done)

    def _wake_at(self, moment: float | None, now: float) -> None:
        if moment is not None and not (self._timer and self._timer_at <= moment):
            if self._timer:
                self._timer.cancel()
            self._timer_at = moment
            self._timer = self._loop.call_later(max(moment - now, 0.001), self._ring)

    def _ring(self) -> None:
        self._timer = None
        self._dispatch()

    def _sweep(self, due: float) -> None:
        self._note.beat()
        self._fetcher.client.sweep(now := time.monotonic())
        self._keeper.meter.note_lag(max(now - due, 0.0))
        self._loop.call_later(_SWEEP_SECONDS, self._sweep, now + _SWEEP_SECONDS)
