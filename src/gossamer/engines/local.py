"""Runs a crawl on this machine: starts workers as sites appear, and replaces those that die."""

import os
import select
import time
from collections.abc import Callable

from gossamer.engines.process import WorkerProcess
from gossamer.errors import GossamerError
from gossamer.fetch.access import Access
from gossamer.table import leases, meta
from gossamer.table.database import Database
from gossamer.table.home import Home
from gossamer.table.polling import workers_wanted
from gossamer.worker.orders import Orders

_TICK_SECONDS = 0.25
_STOPPING_SECONDS = 2.5
_FRUITLESS_DEATHS = 10


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalEngine:
    def __init__(
        self, home: Home, db: Database, access: Access, lock: int, say: Callable[[str], None]
    ) -> None:
        self._home, self._db, self._access, self._lock, self._say = home, db, access, lock, say
        self._settings = meta.settings(db)
        self._workers: list[WorkerProcess] = []
        self._fruitless_deaths = self._captures_at_death = 0

    def run(self, goes_on: Callable[[], bool]) -> None:
        """`goes_on` is asked a few times a second."""
        try:
            while goes_on():
                self._start_workers()
                if not self._workers:
                    return
                self._watch()
        finally:
            self._stop_workers()

    def _start_workers(self) -> None:
        settings, db = self._settings, self._db
        most = settings.workers or cores()
        if len(self._workers) >= most:
            return
        with db.transaction(write=False):
            wanted = workers_wanted(db, settings, most) - len(self._workers)
        # All leases exist before any worker starts, so the first takes only its share.
        for lease in [leases.open_lease(db) for _ in range(wanted)]:
            self._workers.append(WorkerProcess(Orders(self._home, lease, self._access), self._lock))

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
                self._home.bury(self._db, worker.lease)
            finally:
                raise GossamerError(worker.note.failure)
        self._home.bury(self._db, worker.lease)
        if status == 0:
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
        deadline = time.monotonic() + _STOPPING_SECONDS
        for worker in workers:
            worker.ask_to_stop()
        for worker in workers:
            worker.end(max(0.0, deadline - time.monotonic()))
        for worker in workers:
            self._home.bury(self._db, worker.lease)
        if failure := next(filter(None, (worker.note.failure for worker in workers)), None):
            raise GossamerError(failure)
