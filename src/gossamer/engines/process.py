"""One worker process, as its launcher sees it."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

import msgspec

from gossamer.worker import crash_marker
from gossamer.worker.config import WorkerConfig
from gossamer.worker.crash_marker import ON_LOOP, ON_THREAD, CrashMarker, MarkedPage

_STARTING_SECONDS = 60.0
_SILENT_SECONDS = 8.0
_ONE_PAGE_SECONDS = 120.0
# Each checkpoint frees megabytes that glibc would hand back, only to fault them in again.
_KEEP_FREED_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(4 << 20),
}


class WorkerProcess:
    def __init__(self, config: WorkerConfig, lock: int | None) -> None:
        self.lease = config.lease
        # Only the worker holds the other end, so this one becomes readable when it exits.
        self.exit_signal, alive = os.pipe()
        with tempfile.TemporaryFile(buffering=0) as shared:
            shared.write(bytes(crash_marker.SIZE))
            self.note = CrashMarker(shared.fileno())
            # Ctrl-C reaches the whole group. A worker inherits this mask, and waits to be told.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "gossamer.worker"],
                    stdin=subprocess.PIPE,
                    bufsize=0,
                    env=_KEEP_FREED_MEMORY | os.environ,
                    pass_fds=[fd for fd in (lock, shared.fileno(), alive) if fd is not None],
                )
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                os.close(alive)
            line = msgspec.json.encode(msgspec.structs.replace(config, note=shared.fileno()))
        assert self._process.stdin is not None
        self._pipe = self._process.stdin
        with suppress(BrokenPipeError):
            self._pipe.write(line + b"\n")
        self._beats, self._silent_for = 0, 0.0
        self._page, self._page_for = self.note.page(ON_THREAD), 0.0

    def is_hung(self, elapsed: float) -> bool:
        beats, page = self.note.beats, self.note.page(ON_THREAD)
        self._silent_for = self._silent_for + elapsed if beats == self._beats else 0.0
        self._page_for = self._page_for + elapsed if page and page == self._page else 0.0
        self._beats, self._page = beats, page
        patience = _SILENT_SECONDS if beats else _STARTING_SECONDS
        return self._silent_for > patience or self._page_for > _ONE_PAGE_SECONDS

    def ask_to_stop(self) -> None:
        self._pipe.close()

    def end(self, patience: float = 0.0) -> int:
        """Returns its exit status."""
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._pipe.close()
        os.close(self.exit_signal)
        return self._process.wait()

    def suspects(self) -> list[MarkedPage]:
        return [page for slot in (ON_LOOP, ON_THREAD) if (page := self.note.page(slot))]
