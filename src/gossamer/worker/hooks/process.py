"""The process of a worker's hooks, as the worker sees it.

A thread would not do: nothing can stop one that hangs, and one in a regular expression holds up the
event loop, and so the lease.
"""

import asyncio
import pickle
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gossamer.errors import GossamerError
from gossamer.model.reasons import Reason, Verdict
from gossamer.units import format_duration
from gossamer.worker.hooks.messages import Failed, Started, Unloadable, take_messages
from gossamer.worker.hooks.plugins import Plugin

# Quick calls are sent in batches. Slow ones go one by one, so that an urgent call can overtake them.
_LARGEST_BATCH, _QUICK_BATCH_SECONDS = 64, 0.02
_TICK_SECONDS = 0.25


class Call(NamedTuple):
    """A method of `Calls` with its argument. If a hook hangs or crashes, the answer is a Verdict."""

    method: Callable[[Any, Any], Any]
    argument: Any
    url: str
    seconds: float  # that each hook may take
    answer: "asyncio.Future[Any]"


class HookProcess:
    """Has calls made one at a time, and replaces the process when a hook hangs or ends it."""

    def __init__(
        self, plugins: Sequence[Plugin], report: Callable[[str, str, Failed], None]
    ) -> None:
        """`report` takes the name of a hook, the URL that it failed on, and how."""
        self.busy_seconds = 0.0
        self._plugins, self._report = plugins, report
        self._urgent: deque[Call] = deque()
        self._others: deque[Call] = deque()
        self._sent: deque[Call] = deque()
        self._task: asyncio.Task[None] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._running = ""  # the name of the hook
        self._has_answered, self._batch_size = False, 1

    def submit(self, call: Call, *, is_urgent: bool) -> None:
        (self._urgent if is_urgent else self._others).append(call)
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._make_calls())

    def close(self) -> None:
        if self._task:
            self._task.cancel()
        if self._process:
            self._end_process()

    async def _make_calls(self) -> None:
        try:
            while self._urgent or self._others:
                if not self._process:
                    await self._start_process()
                await self._make_batch()
        except Exception as error:
            for queue in (self._sent, self._urgent, self._others):
                while queue:
                    if not (answer := queue.popleft().answer).done():
                        answer.set_exception(error)
                        answer.exception()  # it is enough that one caller ends the worker with it

    async def _start_process(self) -> None:
        ours, theirs = socket.socketpair()
        self._reader, self._writer = await asyncio.open_unix_connection(sock=ours)
        with theirs:
            command = [sys.executable, "-P", "-u", "-m", __package__, str(theirs.fileno())]
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]
            )
        self._has_answered = False
        self._writer.write(pickle.dumps(self._plugins))

    def _end_process(self) -> int:
        process, self._process = self._process, None
        assert process
        process.kill()
        self._writer.close()
        return process.wait()

    async def _make_batch(self) -> None:
        while len(self._sent) < self._batch_size and (queue := self._urgent or self._others):
            if not (call := queue.popleft()).answer.cancelled():
                self._sent.append(call)
        began = time.monotonic()
        self._writer.write(pickle.dumps([(call.method, call.argument) for call in self._sent]))
        if problem := await self._read_answers():
            self._blame_hook(problem)
        is_quick = time.monotonic() - began < _QUICK_BATCH_SECONDS
        self._batch_size = min(2 * self._batch_size, _LARGEST_BATCH) if is_quick else 1

    async def _read_answers(self) -> str | None:
        """Returns what went wrong, if the process had to be ended."""
        received, silent_for = bytearray(), 0.0
        while self._sent:
            if silent_for >= (seconds := self._sent[0].seconds):
                self._end_process()
                return f"did not return within {format_duration(seconds)} (--hook-timeout)"
            began, data = time.monotonic(), await self._receive()
            self.busy_seconds += time.monotonic() - began
            if data == b"":
                status = self._end_process()
                cause = f"signal {-status}" if status < 0 else f"exit status {status}"
                return f"ended its process ({cause})"
            # Ticks are counted, not time, as a crawl that is suspended does not hang.
            silent_for = silent_for + _TICK_SECONDS if data is None and self._running else 0.0
            received += data or b""
            for message in take_messages(received):
                self._handle(message)
        return None

    async def _receive(self) -> bytes | None:
        """Returns None after a silent tick, and no bytes if the process has ended."""
        try:
            async with asyncio.timeout(_TICK_SECONDS):
                return await self._reader.read(1 << 20)
        except TimeoutError:
            return None
        except ConnectionError:
            return b""

    def _handle(self, message: Any) -> None:
        if isinstance(message, Started):
            self._running = message.label
        elif isinstance(message, Failed):
            self._report(self._running, self._sent[0].url, message)
        elif isinstance(message, Unloadable):
            raise GossamerError(message.error)
        else:
            self._has_answered = True
            self._answer(message.value)

    def _answer(self, value: Any) -> None:
        self._running = ""
        if not (answer := self._sent.popleft().answer).cancelled():
            answer.set_result(value)

    def _blame_hook(self, problem: str) -> None:
        """The rest of the batch goes to the next process."""
        if hook := self._running:
            self._report(hook, self._sent[0].url, Failed(f"it {problem}", ""))
            self._answer(Verdict(Reason.HOOK, f"{hook} {problem}"))
        elif not self._has_answered:
            raise GossamerError(f"a plugin {problem} while it was being loaded")
        self._others.extendleft(reversed(self._sent))
        self._sent.clear()
