"""Captures by second and status, for the last hour of activity. Second 0 holds the totals."""

from collections.abc import Sequence

import msgspec

from gossamer.model.captures import Capture
from gossamer.table.database import Database
from gossamer.table.sealing.staging import KEPT_SECONDS

_BARS = 90


class Timeline(msgspec.Struct):
    """Captures and bytes in equal steps of time, for the dashboard's chart."""

    start: int
    step: int
    captures: dict[str, list[int]]  # by class of status, such as 2xx
    bytes: list[int]


def add(db: Database, captures: Sequence[Capture]) -> None:
    sums: dict[tuple[int, int], list[int]] = {}
    for capture in captures:
        for second in (0, int(capture.time)):
            own = sums.setdefault((second, capture.status), [0, 0])
            own[0] += 1
            own[1] += capture.size
    rows = [(*key, *own) for key, own in sums.items()]
    db.insert("series_updates (second, status, captures, bytes)", rows)


def totals(db: Database) -> dict[int, tuple[int, int]]:
    """Captures and bytes by status. Neither a prune nor a rollback lowers them."""
    found: dict[int, tuple[int, int]] = {}
    sql = "SELECT status, captures, bytes FROM time_series WHERE second = 0"
    for status, captures, size in db.everywhere(sql):
        before = found.get(status, (0, 0))
        found[status] = (before[0] + captures, before[1] + size)
    return found


def timeline(db: Database, now: float | None) -> Timeline:
    """The chart ends at `now` or, if that is None, at the last capture."""
    rows = sorted(
        db.everywhere("SELECT second, status, captures, bytes FROM time_series WHERE second > 0")
    )
    end = int(max(now or 0, rows[-1][0])) if rows else 0
    first = max(rows[0][0], end - KEPT_SECONDS) if rows else 1
    step = next(step for step in (1, 2, 5, 10, 20, 30, 60) if end - first < step * _BARS)
    start = first - first % step
    bars = (end - start) // step + 1
    line = Timeline(
        start=start,
        step=step,
        captures={f"{n}xx": [0] * bars for n in range(2, 6)},
        bytes=[0] * bars,
    )
    for second, status, captures, size in rows:
        if second >= start:
            line.captures[f"{min(max(status // 100, 2), 5)}xx"][(second - start) // step] += (
                captures
            )
            line.bytes[(second - start) // step] += size
    return line
