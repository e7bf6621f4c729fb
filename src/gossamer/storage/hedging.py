"""Hedged requests: an unusually slow read is sent again, and the slower of the two is cancelled."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

Result = TypeVar("Result")

_WINDOW, _FEWEST_SAMPLES = 400, 20
_PERCENTILE = 0.97
_EXTRA_SHARE, _BURST = 0.04, 10.0


class Hedger:
    """Sends a backup request when a request takes longer than nearly all recent ones."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=_WINDOW)
        self._allowed = 1.0  # a token bucket for backups, so a slow server's load is not doubled

    def backup_delay(self) -> float | None:
        if len(self._times) < _FEWEST_SAMPLES:
            return None
        times = sorted(self._times)
        return max(times[int(_PERCENTILE * len(times))], 3 * times[len(times) // 2])

    async def run(self, request: Callable[[], Awaitable[Result]]) -> Result:
        began = time.monotonic()
        self._allowed = min(self._allowed + _EXTRA_SHARE, _BURST)
        requests = [asyncio.ensure_future(request())]
        try:
            done, _ = await asyncio.wait(requests, timeout=self.backup_delay())
            if not done and self._allowed >= 1:
                self._allowed -= 1
                requests.append(asyncio.ensure_future(request()))
            if not done:
                done, _ = await asyncio.wait(requests, return_when=asyncio.FIRST_COMPLETED)
            self._times.append(time.monotonic() - began)
            return done.pop().result()
        finally:
            for pending in requests:
                pending.cancel()
