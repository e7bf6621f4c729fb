"""A call to a browser that has died may never return, so each can be interrupted."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Interrupted(Exception):
    """Something that ends the work has happened first."""


async def unless(work: Coroutine[Any, Any, T], *endings: asyncio.Future[Any]) -> T:
    task = asyncio.create_task(work)
    try:
        await asyncio.wait([task, *endings], return_when=asyncio.FIRST_COMPLETED)
    finally:
        if not task.done():
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
    if task.cancelled():
        raise Interrupted
    return task.result()
