"""Intercepts the requests of a tab, with those of frames that run in other sites' processes."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

from playwright.async_api import Error

# A frame waits until its requests are intercepted. Playwright's own sessions for frames come too
# late for that, and it cannot address a flat session that it has not made itself.
_ATTACH = {
    "autoAttach": True,
    "waitForDebuggerOnStart": True,
    "flatten": False,
    "filter": [{"type": "iframe"}],
}
# Each level escapes a message once more, which can double it. Deeper frames get no network.
_DEEPEST = 5


class Session(Protocol):
    """A DevTools session with a tab, or with one of its frames."""

    async def send(self, method: str, params: dict[str, Any]) -> object: ...

    def on(self, event: Any, handler: Any, /) -> None: ...


class _FrameSession:
    """A session whose messages travel inside those of its parent. It waits for no replies."""

    def __init__(self, parent: Session, session_id: str) -> None:
        self._parent, self._id = parent, session_id
        self._numbers = count(1)
        self._handlers: dict[str, Callable[[dict[str, Any]], None]] = {}

    async def send(self, method: str, params: dict[str, Any]) -> None:
        message = json.dumps({"id": next(self._numbers), "method": method, "params": params})
        await self._parent.send(
            "Target.sendMessageToTarget", {"sessionId": self._id, "message": message}
        )

    def on(self, event: str, handler: Callable[[dict[str, Any]], None], /) -> None:
        self._handlers[event] = handler

    def receive(self, text: str) -> None:
        message = json.loads(text)
        if handler := self._handlers.get(message.get("method")):
            handler(message["params"])


class Interceptor:
    """Hands each paused request to `take`, with the session on which it must be answered."""

    def __init__(self, take: Callable[[Session, dict[str, Any]], None]) -> None:
        self._take = take
        self._starting: set[asyncio.Task[None]] = set()

    async def watch(self, session: Session, depth: int = 0) -> None:
        frames: dict[str, _FrameSession] = {}

        def attached(event: dict[str, Any]) -> None:
            frame = frames[event["sessionId"]] = _FrameSession(session, event["sessionId"])
            self._starting.add(task := asyncio.create_task(self._start(frame, depth + 1)))
            task.add_done_callback(self._starting.discard)

        def received(event: dict[str, Any]) -> None:
            if frame := frames.get(event["sessionId"]):
                frame.receive(event["message"])

        session.on("Fetch.requestPaused", lambda paused: self._take(session, paused))
        session.on("Target.attachedToTarget", attached)
        session.on("Target.receivedMessageFromTarget", received)
        session.on("Target.detachedFromTarget", lambda event: frames.pop(event["sessionId"], None))
        await session.send("Fetch.enable", {})
        if depth < _DEEPEST:
            await session.send("Target.setAutoAttach", _ATTACH)

    async def _start(self, frame: Session, depth: int) -> None:
        with suppress(Error):  # the frame is gone
            await self.watch(frame, depth)
            await frame.send("Runtime.runIfWaitingForDebugger", {})
