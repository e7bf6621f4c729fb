"""A worker's share of the limits that hold for the whole crawl: pages, bytes and bandwidth."""

from gossamer.fetch.bandwidth import Bandwidth
from gossamer.frontier.frontier import Frontier
from gossamer.model.counters import Counters

_FEWEST_TICKETS = 16
_UNUSED_SECONDS = 0.6


class Allowance:
    def __init__(self, frontier: Frontier, bandwidth: Bandwidth) -> None:
        self.bytes = float("inf")  # that may be downloaded before the next checkpoint
        self.captures = float("inf")  # likewise
        self.is_spent = False
        self._frontier, self._bandwidth = frontier, bandwidth
        self._batch = _FEWEST_TICKETS
        self._held = 0
        self._used_at = 0.0

    def learn(self, counters: Counters, room: int | None, busy_workers: int) -> None:
        self.captures = float("inf") if room is None else room / busy_workers
        frontier, settings = self._frontier, self._frontier.settings
        if settings.max_bandwidth:
            self._bandwidth.rate = settings.max_bandwidth / busy_workers
        if settings.max_bytes:
            self.bytes = (settings.max_bytes - counters.bytes) / busy_workers
            self.is_spent = self.bytes <= 0
        if settings.max_pages and counters.pages >= settings.max_pages and not frontier.spent:
            frontier.spent = True
            frontier.journal.touched.update(frontier.sites.values())

    def tickets_wanted(self, now: float) -> int:
        """Negative to give some back, which are then no longer ours."""
        frontier = self._frontier
        if frontier.permits is None or frontier.spent:
            return 0
        if frontier.starved and not frontier.permits:
            is_fast = now - self._used_at < _UNUSED_SECONDS
            self._batch = min(2 * self._batch, 2048) if is_fast else _FEWEST_TICKETS
            return max(self._batch, len(frontier.starved))
        if frontier.permits != self._held:
            self._held, self._used_at = frontier.permits, now
        elif now - self._used_at > _UNUSED_SECONDS:
            frontier.permits, self._held, unused = 0, 0, frontier.permits
            return -unused
        return 0

    def receive(self, permits: int, now: float) -> None:
        if permits > 0:
            self._used_at = now
            self._frontier.add_tickets(permits)
