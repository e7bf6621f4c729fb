"""When a task checkpoints, and which task gets a backup copy."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from gossamer.errors import UsageError
from gossamer.units import parse_duration

_PARTS = {"none": 1, "half": 2, "quarter": 4}
_SHORTEST_STRAGGLE = 3.0


class CheckpointPolicy(NamedTuple):
    """When a task checkpoints: at equal shares of it (Chen's CKP-H and CKP-Q), or by the clock."""

    shares: int = 1
    seconds: float | None = 5.0

    @classmethod
    def parse(cls, text: str | float | None) -> "CheckpointPolicy":
        if text is None:
            return cls()
        if (word := str(text).strip().lower()) in _PARTS:
            return cls(_PARTS[word], None)
        try:
            return cls(1, parse_duration(word))
        except ValueError:
            raise UsageError(
                f'--checkpoint: "{text}" is not none, half, quarter or a number of seconds'
            ) from None

    def is_due(self, committed: float, reached: float, elapsed: float) -> bool:
        """`committed` and `reached` are shares of the task, from 0 to 1."""
        if self.seconds is not None:
            return elapsed >= self.seconds
        return int(reached * self.shares) > int(committed * self.shares)


class Running(NamedTuple):
    """The progress of a running attempt, used to find stragglers."""

    seconds: float
    pages_done: float  # by this attempt
    pages_left: float
    pages_uncommitted: float  # what a backup would have to do


def straggler(running: Mapping[int, Running], rates: Sequence[float]) -> int | None:
    """The task that a backup would finish much sooner. `rates` are finished tasks' pages a second."""
    if not rates:
        return None
    usual, best, most = median(rates), None, 0.0
    for task, attempt in running.items():
        own = attempt.pages_left * attempt.seconds / max(attempt.pages_done, 0.5)
        backup = attempt.pages_uncommitted / usual
        is_late = attempt.seconds > _SHORTEST_STRAGGLE + 2 * attempt.pages_uncommitted / usual
        if attempt.seconds > _SHORTEST_STRAGGLE and (own > 2 * backup or is_late) and own > most:
            best, most = task, own
    return best
