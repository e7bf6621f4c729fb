"""Runs map tasks in processes on this machine."""

import os
import select
import subprocess
import sys
from collections.abc import Hashable
from contextlib import suppress

import msgspec

from gossamer import platform
from gossamer.jobs.attempt import Attempt, Outcome
from gossamer.jobs.runner import TaskEngine
from gossamer.table.tasks import Task

Process = subprocess.Popen[bytes]


class Pool(TaskEngine):
    """A TaskEngine that runs each attempt in one of a set of reused child processes."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._idle: list[Process] = []
        self._busy: dict[Hashable, Process] = {}

    def start(self, attempt: Attempt, task: Task) -> Hashable:
        process = self._idle.pop() if self._idle else _spawn()
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError):
            process.stdin.write(msgspec.json.encode(attempt) + b"\n")
            process.stdin.flush()
        self._busy[process.stdout] = process
        return process.stdout

    def wait(self, seconds: float) -> dict[Hashable, Outcome | None]:
        ended: dict[Hashable, Outcome | None] = {}
        pipes = [process.stdout for process in self._busy.values() if process.stdout]
        for pipe in select.select(pipes, [], [], seconds)[0]:
            if (line := pipe.readline()).endswith(b"\n"):
                ended[pipe] = msgspec.json.decode(line, type=Outcome)
                self._idle.append(self._busy.pop(pipe))
            else:
                ended[pipe] = None
                self.cancel(pipe)
        return ended

    def cancel(self, handle: Hashable) -> None:
        process = self._busy.pop(handle)
        with suppress(BrokenPipeError), process:
            process.kill()

    def close(self) -> None:
        for handle in list(self._busy):
            self.cancel(handle)
        for process in self._idle:
            # Give the process a moment to flush the files that the user's code has opened.
            with suppress(subprocess.TimeoutExpired, BrokenPipeError):
                process.communicate(timeout=5)
            process.kill()


def _spawn() -> Process:
    with platform.children_ignore_ctrl_c():
        command = [sys.executable, "-P", "-m", "gossamer.jobs"]
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=platform.WORKER_ENVIRONMENT | os.environ,
        )
