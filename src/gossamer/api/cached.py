"""Limits the time that is spent on reading a costly value again and again."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cached(Generic[Value]):
    """Caches a value, so that reading it takes about 10% of the time at most.

    The cost is the least of the last three reads, so one slow read delays no later one.
    """

    def __init__(
        self, read: Callable[[], Value], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._read, self._clock, self._lock = read, clock, threading.Lock()
        self._costs = deque([0.0], maxlen=3)
        self._read_at = self._expired_at = float("-inf")

    def __call__(self) -> Value:
        with self._lock:
            began = self._clock()
            if self._read_at <= self._expired_at or began >= self._read_at + 10 * min(self._costs):
                self._value = self._read()
                self._read_at = began
                self._costs.append(self._clock() - began)
            return self._value

    @property
    def age(self) -> float:
        return self._clock() - self._read_at

    def expire(self) -> None:
        """Makes the next call read again, even if a read is under way now."""
        self._expired_at = self._clock()
