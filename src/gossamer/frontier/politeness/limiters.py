"""When the next request may start. Times are on any steady clock that the caller passes in.

A request passes three gates: its host's, its site's and its IP address's. A lane books a slot at
each in turn, so a busy gate serves lanes in order of arrival and holds up no other gate.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Generic, TypeVar

NEVER = float("-inf")
LONGEST_REST = 30.0
_BOOKING_SLACK = 1.02  # timers run late, and bookings must not outrun the sends


class RateLimiter:
    """Keeps the starts of requests `gap` apart."""

    __slots__ = (
        "__weakref__",
        "booked",
        "gap",
        "open_at",
        "ours",
        "sent_at",
        "waiting",
        "wanted_at",
    )

    def __init__(self, gap: float, sent_at: float = NEVER, *, ours: bool = True) -> None:
        self.gap = gap
        self.sent_at = sent_at
        self.open_at = self.booked = sent_at + gap
        self.ours = ours  # false while it is another worker's turn
        self.wanted_at = NEVER
        self.waiting: list[HostQueue] = []

    def book(self, now: float) -> float:
        slot = max(now, self.booked, self.open_at)
        self.booked = slot + self.gap * _BOOKING_SLACK
        self.wanted_at = max(self.wanted_at, slot)
        return slot


class HostLimiter(RateLimiter):
    """A host's gate, which also limits requests in flight and backs off."""

    __slots__ = ("adapts", "in_flight", "last_duration", "limit", "paused_until")

    def __init__(self, gap: float, limit: int, sent_at: float = NEVER) -> None:
        super().__init__(gap, sent_at)
        self.limit = limit
        self.adapts = gap > 0
        self.in_flight = 0
        self.last_duration = 0.0
        self.paused_until = NEVER

    def widen(self, gap: float) -> None:
        self.gap = max(self.gap, gap)
        self.open_at = max(self.open_at, self.sent_at + self.gap)

    def pause(self, until: float) -> None:
        self.paused_until = max(self.paused_until, until)
        self.open_at = max(self.open_at, until)

    def rest(self, now: float, duration: float) -> None:
        """A slow server rests for as long as it worked."""
        self.last_duration = duration
        if self.adapts:
            self.open_at = max(self.open_at, now + min(duration, LONGEST_REST))


def backoff(failures: int) -> float:
    return min(2.0 ** min(failures - 1, 10), LONGEST_REST)


def clear_to_send(pace: HostLimiter, gates: Sequence[RateLimiter], now: float) -> float:
    """The last word, once connected: 0 if the request goes out now, else the time to wait."""
    wait = pace.paused_until - now
    for gate in gates:
        gate.wanted_at = max(gate.wanted_at, now)
        wait = max(wait, gate.sent_at + gate.gap - now if gate.ours else 0.02)
    if wait > 0:
        return wait
    note_sent(gates, now)
    return 0.0


def note_sent(gates: Sequence[RateLimiter], now: float) -> None:
    for gate in gates:
        gate.sent_at, gate.open_at = now, max(gate.open_at, now + gate.gap)


class HostQueue:
    """A queue of requests that share their gates."""

    __slots__ = ("bookings", "gates", "lead", "pace", "scheduled")

    def __init__(self, pace: HostLimiter) -> None:
        self.pace = pace
        self.gates: Sequence[RateLimiter] = ()  # the pace first; empty until the address is known
        self.scheduled = False
        self.bookings = 0
        self.lead = 0.0  # when connections are scarce, it counts as having waited this long


AnyQueue = TypeVar("AnyQueue", bound=HostQueue)


class Scheduler(Generic[AnyQueue]):
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, AnyQueue]] = []
        self._tickets = count()

    @property
    def next_at(self) -> float | None:
        return self._heap[0][0] if self._heap else None

    def wake(self, lane: AnyQueue, now: float) -> None:
        if not lane.scheduled:
            lane.scheduled, lane.bookings = True, 0
            when = lane.pace.open_at if lane.pace.open_at > now else now - lane.lead
            heappush(self._heap, (when, next(self._tickets), lane))

    def pop_due(self, now: float) -> AnyQueue | None:
        """A lane whose gates are all open. It must be woken again if it has more to send."""
        heap = self._heap
        while heap and heap[0][0] <= now:
            _, ticket, lane = heappop(heap)
            pace, gates = lane.pace, lane.gates
            if pace.in_flight >= pace.limit:
                pace.waiting.append(lane)
                continue
            if gates and not gates[-1].ours:
                gates[-1].waiting.append(lane)
                continue
            when = pace.open_at
            while when <= now and lane.bookings < len(gates) - 1:
                lane.bookings += 1
                when = gates[lane.bookings].book(now)
            if when <= now and len(gates) > 1:
                when = max(gate.open_at for gate in gates)
            if when <= now:
                lane.scheduled = False
                return lane
            heappush(heap, (when, ticket, lane))
        return None

    def start(self, lane: AnyQueue, now: float) -> None:
        lane.pace.in_flight += 1
        for gate in lane.gates:
            gate.open_at = max(gate.open_at, now + gate.gap)

    def finish(self, pace: HostLimiter, now: float) -> None:
        pace.in_flight -= 1
        self.release(pace, now)

    def release(self, gate: RateLimiter, now: float) -> None:
        """Wakes the lanes that found a host full, or an address in another worker's turn."""
        if gate.waiting:
            waiting, gate.waiting = gate.waiting, []
            for lane in waiting:
                lane.scheduled = False
                self.wake(lane, now)  # type: ignore[arg-type]
