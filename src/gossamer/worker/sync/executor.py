"""Runs blocking calls to the table or the archive on a thread, and waits out an outage."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from gossamer.errors import Unavailable
from gossamer.log import say

Result = TypeVar("Result")

_RETRY_SECONDS = 0.5


class RetryingExecutor:
    """Makes calls to one server, one at a time, and repeats a call while the server is down."""

    def __init__(self, lease: int) -> None:
        self.outage = ""  # the present error, if the server is down
        self.recovered_at = float("-inf")
        self._lease = lease
        self._thread = ThreadPoolExecutor(1)

    async def call(self, work: Callable[[], Result]) -> Result:
        """`work` must be safe to repeat, as it may have taken effect before its answer was lost."""
        while True:
            try:
                result = await asyncio.get_running_loop().run_in_executor(self._thread, work)
            except Unavailable as error:
                if not self.outage:
                    self._say(f"pauses, as {error}")
                self.outage = str(error)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if self.outage:
                    self.outage, self.recovered_at = "", time.monotonic()
                    self._say("carries on")
                return result

    def _say(self, message: str) -> None:
        say(f"gossamer: worker {self._lease} {message}", "warning")
