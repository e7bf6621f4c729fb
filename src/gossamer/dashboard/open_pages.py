"""Lets the pages that are open load a crawl's final state before its dashboard closes."""

import threading
import time

_SECONDS_BETWEEN_HEARTBEATS = 5.0  # a page sends one each second, so a silent one is gone
_SECONDS_TO_LOAD = 15.0


class OpenPages:
    """Knows which pages are open, from their heartbeats."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._awaited_until: dict[str, float] = {}
        self._closing = False

    def heartbeat(self, page: str, *, done: bool) -> bool:
        """Returns whether the dashboard is closing. `done` says that the page needs no more."""
        with self._changed:
            now = time.monotonic()
            self._awaited_until = {p: end for p, end in self._awaited_until.items() if end > now}
            patience = _SECONDS_TO_LOAD if self._closing else _SECONDS_BETWEEN_HEARTBEATS
            self._awaited_until[page] = now if done else now + patience
            self._changed.notify()
            return self._closing

    def close(self) -> None:
        """Waits until every page is done or gone. With no page open, it returns at once."""
        with self._changed:
            self._closing = True
            latest = time.monotonic() + _SECONDS_BETWEEN_HEARTBEATS + _SECONDS_TO_LOAD
            while True:
                end = min(max(self._awaited_until.values(), default=0.0), latest)
                if (left := end - time.monotonic()) <= 0:
                    return
                self._changed.wait(left)
