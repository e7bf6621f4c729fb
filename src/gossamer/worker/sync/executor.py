"""A thread that makes calls on a server one after another, and waits while the server is unavailable."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from gossamer.errors import Unavailable
from gossamer.log import say

Result = TypeVar("Result")

_RETRY_SECONDS = 0.5


class Line:
    def __init__(self, lease: int) -> None:
        self.error = ""
        self.back_at = float("-inf")
        self._lease = lease
        self._thread = ThreadPoolExecutor(1)

    async def call(self, work: Callable[[], Result]) -> Result:
        """`work` may run again after it took effect, if only the answer was lost."""
        while True:
            try:
                result = await asyncio.get_running_loop().run_in_executor(self._thread, work)
            except Unavailable as error:
                if not self.error:
                    self._say(f"pauses, as {error}")
                self.error = str(error)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if self.error:
                    self.error, self.back_at = "", time.monotonic()
                    self._say("carries on")
                return result

    def _say(self, news: str) -> None:
        say(f"gossamer: worker {self._lease} {news}", "warning")
