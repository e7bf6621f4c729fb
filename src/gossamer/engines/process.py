"""One worker process, as its launcher sees it."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress

import msgspec

from gossamer import platform
from gossamer.table.cluster.leases import Lease
from gossamer.worker import crash_marker
from gossamer.worker.config import WorkerConfig
from gossamer.worker.crash_marker import ON_LOOP, ON_THREAD, CrashMarker, MarkedPage

_STARTING_SECONDS = 60.0
_SILENT_SECONDS = 8.0
_ONE_PAGE_SECONDS = 120.0


class WorkerProcess:
    """Starts a worker process, and tells whether it has exited or hangs."""

    def __init__(self, config: WorkerConfig, lease: Lease, lock: int | None) -> None:
        self.lease, config = lease, config.with_lease(lease)
        # Only the worker holds the other end, so this one becomes readable when it exits.
        self.exit_signal, alive = os.pipe()
        with tempfile.TemporaryFile(buffering=0) as shared:
            shared.write(bytes(crash_marker.SIZE))
            self.crash_marker = CrashMarker(shared.fileno())
            try:
                with platform.children_ignore_ctrl_c():
                    self._process = subprocess.Popen(
                        [sys.executable, "-P", "-m", "gossamer.worker"],
                        stdin=subprocess.PIPE,
                        bufsize=0,
                        env=platform.WORKER_ENVIRONMENT | os.environ,
                        pass_fds=[fd for fd in (lock, shared.fileno(), alive) if fd is not None],
                    )
            finally:
                os.close(alive)
            line = msgspec.json.encode(
                msgspec.structs.replace(config, crash_marker=shared.fileno())
            )
        assert self._process.stdin is not None
        self._pipe = self._process.stdin
        with suppress(BrokenPipeError):
            self._pipe.write(line + b"\n")
        self._beats, self._silent_for = 0, 0.0
        self._page, self._page_for = self.crash_marker.page(ON_THREAD), 0.0

    def is_hung(self, elapsed: float) -> bool:
        beats, page = self.crash_marker.beats, self.crash_marker.page(ON_THREAD)
        self._silent_for = self._silent_for + elapsed if beats == self._beats else 0.0
        self._page_for = self._page_for + elapsed if page and page == self._page else 0.0
        self._beats, self._page = beats, page
        seconds = _SILENT_SECONDS if beats else _STARTING_SECONDS
        return self._silent_for > seconds or self._page_for > _ONE_PAGE_SECONDS

    def ask_to_stop(self) -> None:
        self._pipe.close()

    def end(self, seconds: float = 0.0) -> int:
        """Kills it unless it exits within `seconds`, and returns its exit status."""
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._pipe.close()
        os.close(self.exit_signal)
        return self._process.wait()

    def marked_pages(self) -> list[MarkedPage]:
        return [page for slot in (ON_LOOP, ON_THREAD) if (page := self.crash_marker.page(slot))]
