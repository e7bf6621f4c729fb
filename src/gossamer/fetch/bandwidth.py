"""The limit on download speed."""

import time


class Bandwidth:
    """A worker's share of --max-bandwidth."""

    def __init__(self) -> None:
        self.rate: float | None = None
        self._paid_until = 0.0

    def spend(self, size: int) -> float:
        """Counts downloaded bytes, and returns the seconds to wait before reading more."""
        if not self.rate:
            return 0.0
        now = time.monotonic()
        self._paid_until = max(self._paid_until, now - 0.1) + size / self.rate
        return self._paid_until - now
