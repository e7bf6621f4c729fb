"""Runs a crawl on this machine: starts workers as sites appear, and replaces those that die."""

import os
import select
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from gossamer.engines.process import WorkerProcess
from gossamer.errors import Away, GossamerError
from gossamer.table.cluster import cleanup, leases
from gossamer.table.cluster.polling import workers_wanted
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.worker.config import TRY_AGAIN, Orders

_TICK_SECONDS = 0.25
_STOPPING_SECONDS, _SEALING_SECONDS = 2.5, 20.0
_FRUITLESS_DEATHS = 10


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalEngine:
    """`orders` are for each worker, less the lease. `workers` overrides the crawl's setting."""

    def __init__(
        self,
        orders: Orders,
        db: Database,
        lock: int | None,
        say: Callable[[str], None],
        workers: int | None = None,
    ) -> None:
        self._orders, self._home, self._db, self._lock, self._say = (
            orders,
            orders.home,
            db,
            lock,
            say,
        )
        self._settings = meta.settings(db)
        self._most = workers or self._settings.workers or cores()
        self._workers: list[WorkerProcess] = []
        self._fruitless_deaths = self._captures_at_death = 0

    def run(self, goes_on: Callable[[], bool]) -> None:
        """`goes_on` is asked a few times a second."""
        is_away = False
        try:
            while goes_on():
                try:
                    self._start_workers()
                    if not self._workers:
                        return
                    is_away = False
                except Away as error:
                    if not (is_away or self._workers):
                        self._say(f"gossamer: waiting, as {error}")
                    is_away = True
                with suppress(Away):
                    self._watch()
        finally:
            self._stop_workers()

    def _start_workers(self) -> None:
        db, orders = self._db, self._orders
        if len(self._workers) >= self._most:
            return
        with db.transaction(write=False):
            wanted = workers_wanted(db, self._settings, self._most) - len(self._workers)
        # All leases exist before any worker starts, so the first takes only its share.
        for lease in [
            leases.open_lease(db, orders.seat, self._home.archive) for _ in range(wanted)
        ]:
            self._workers.append(WorkerProcess(replace(orders, lease=lease), self._lock))

    def _bury(self, worker: WorkerProcess) -> None:
        """If the table is away, the lease expires, and another worker tidies up."""
        with suppress(Away):
            cleanup.bury(self._home, self._db, worker.lease, self._home.archive)

    def _watch(self) -> None:
        began = time.monotonic()
        exited, _, _ = select.select([w.exit_signal for w in self._workers], [], [], _TICK_SECONDS)
        # If we were suspended, so were the workers: that time is not held against them.
        elapsed = min(time.monotonic() - began, _TICK_SECONDS)
        for worker in list(self._workers):
            if worker.exit_signal in exited or worker.is_hung(elapsed):
                self._workers.remove(worker)
                status = worker.end(1.0 if worker.exit_signal in exited else 0.0)
                self._clear_up_after(worker, status)

    def _clear_up_after(self, worker: WorkerProcess, status: int) -> None:
        if worker.note.failure:
            try:
                self._bury(worker)
            finally:
                raise GossamerError(worker.note.failure)
        self._bury(worker)
        if status in (0, TRY_AGAIN):
            return
        for page in (suspects := worker.suspects()):
            leases.suspect(self._db, *page)
        captures = meta.tally(self._db).captures
        is_fruitless = captures == self._captures_at_death and not suspects
        self._fruitless_deaths = self._fruitless_deaths + 1 if is_fruitless else 0
        self._captures_at_death = captures
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        if self._fruitless_deaths >= _FRUITLESS_DEATHS:
            raise GossamerError(f"workers keep dying ({cause}) before they fetch anything")
        self._say(f"A worker died ({cause}); another takes its place.")

    def _stop_workers(self) -> None:
        workers, self._workers = self._workers, []
        deadline = time.monotonic() + (
            _STOPPING_SECONDS if self._home.open_store().appends else _SEALING_SECONDS
        )
        for worker in workers:
            worker.ask_to_stop()
        for worker in workers:
            worker.end(max(0.0, deadline - time.monotonic()))
        for worker in workers:
            self._bury(worker)
        if failure := next(filter(None, (worker.note.failure for worker in workers)), None):
            raise GossamerError(failure)
