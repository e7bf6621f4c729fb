"""Runs blocking calls to the table or the archive on a thread, and waits out an outage."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from gossamer.errors import Unavailable
from gossamer.log import say
from gossamer.retrying import retry_async
from gossamer.table.cluster.leases import LEASE_SECONDS
from gossamer.table.db.connection import TableUnavailable

Result = TypeVar("Result")

_SLOW_SECONDS = 3
_NO_ANSWER = (
    f"the table has not answered for {_SLOW_SECONDS} s; its server or pooler is overloaded or out of"
    " reach, or a command is changing it"
)


class RetryingExecutor:
    """Makes calls to one server, one at a time, and repeats a call while the server is down."""

    def __init__(self, lease: int, *, reports_waits: bool = False) -> None:
        self.outage = ""  # the present error, if the server is down or does not answer
        self.recovered_at = float("-inf")
        self._lease, self._reports_waits = lease, reports_waits
        self._thread = ThreadPoolExecutor(1)

    async def call(self, work: Callable[[], Result]) -> Result:
        """`work` must be safe to repeat, as it may have taken effect before its answer was lost."""
        began = time.monotonic()

        def on_error(error: Unavailable) -> None:
            # The lease has expired by now, and the worker is of more use on another shard.
            is_of_one_shard = isinstance(error, TableUnavailable) and not error.is_whole_table
            if is_of_one_shard and time.monotonic() - began > LEASE_SECONDS:
                raise error
            if self.outage in ("", _NO_ANSWER):
                self._say(f"pauses, as {error}")
            self.outage = str(error)

        result = await retry_async(lambda: self._attempt(work), Unavailable, on_error)
        if self.outage:
            self.outage, self.recovered_at = "", time.monotonic()
            self._say("carries on")
        return result

    async def _attempt(self, work: Callable[[], Result]) -> Result:
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_SLOW_SECONDS, self._note_wait) if self._reports_waits else None
        try:
            return await loop.run_in_executor(self._thread, work)
        finally:
            if timer:
                timer.cancel()

    def _note_wait(self) -> None:
        if not self.outage:
            self.outage = _NO_ANSWER
            self._say(f"waits, as {_NO_ANSWER}")

    def _say(self, message: str) -> None:
        say(f"gossamer: worker {self._lease} {message}", "warning")
