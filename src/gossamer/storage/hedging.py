"""Backup requests: a read that is slower than nearly all is made again, and the loser cancelled."""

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
    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=_WINDOW)
        self._allowed = 1.0  # so that a server in trouble is not sent twice the requests

    def patience(self) -> float | None:
        if len(self._times) < _FEWEST_SAMPLES:
            return None
        times = sorted(self._times)
        return max(times[int(_PERCENTILE * len(times))], 3 * times[len(times) // 2])

    async def run(self, request: Callable[[], Awaitable[Result]]) -> Result:
        began = time.monotonic()
        self._allowed = min(self._allowed + _EXTRA_SHARE, _BURST)
        racers = [asyncio.ensure_future(request())]
        try:
            done, _ = await asyncio.wait(racers, timeout=self.patience())
            if not done and self._allowed >= 1:
                self._allowed -= 1
                racers.append(asyncio.ensure_future(request()))
            if not done:
                done, _ = await asyncio.wait(racers, return_when=asyncio.FIRST_COMPLETED)
            self._times.append(time.monotonic() - began)
            return done.pop().result()
        finally:
            for racer in racers:
                racer.cancel()
