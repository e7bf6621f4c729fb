"""Repeats a call that fails for now, such as one to a table or an archive that is down."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

Result = TypeVar("Result")
Error = TypeVar("Error", bound=Exception)

_INTERVAL = 0.5


def retry(
    work: Callable[[], Result], kind: type[Error], on_error: Callable[[Error], None]
) -> Result:
    """Calls `work` until it raises no error of this kind. `on_error` gives up by raising."""
    while True:
        try:
            return work()
        except kind as error:
            on_error(error)
        time.sleep(_INTERVAL)


async def retry_async(
    work: Callable[[], Awaitable[Result]],
    kind: type[Error],
    on_error: Callable[[Error], None] = lambda error: None,
) -> Result:
    import asyncio  # which a command that runs no worker need not load

    while True:
        try:
            return await work()
        except kind as error:
            on_error(error)
        await asyncio.sleep(_INTERVAL)


def wait_until(works: Callable[[], bool], interval: float, seconds: float = math.inf) -> bool:
    """Tries at least once, and returns false if the seconds run out."""
    deadline = time.monotonic() + seconds
    while not works():
        if time.monotonic() >= deadline:
            return False
        time.sleep(interval)
    return True
