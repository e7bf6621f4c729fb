"""Captures by second and status, for the last hour of activity. Second 0 holds the totals."""

from collections.abc import Sequence

import msgspec

from gossamer.model.captures import Capture
from gossamer.table.db.database import Database

_KEPT_SECONDS = 3600
_BARS = 90


class Timeline(msgspec.Struct):
    """Captures and bytes in equal steps of time, for the dashboard's chart."""

    start: int
    step: int
    captures: dict[str, list[int]]  # by class of status, such as 2xx
    bytes: list[int]


def add(db: Database, captures: Sequence[Capture]) -> None:
    if not captures:
        return
    sums: dict[tuple[int, int], list[int]] = {}
    for capture in captures:
        for second in (0, int(capture.time)):
            own = sums.setdefault((second, capture.status), [0, 0])
            own[0] += 1
            own[1] += capture.size
    db.insert(
        "time_series (second, status, captures, bytes)",
        [(*key, *own) for key, own in sums.items()],
        "(second, status) DO UPDATE SET captures = time_series.captures + excluded.captures, bytes = time_series.bytes + excluded.bytes",
    )
    db.run(
        "DELETE FROM time_series WHERE second > 0 AND second < ?",
        int(captures[-1].time) - _KEPT_SECONDS,
    )


def totals(db: Database) -> dict[int, tuple[int, int]]:
    """Captures and bytes by status. Neither a prune nor a rollback lowers them."""
    return {
        row[0]: row[1:]
        for row in db.rows("SELECT status, captures, bytes FROM time_series WHERE second = 0")
    }


def timeline(db: Database, now: float | None) -> Timeline:
    """The chart ends at `now` or, if that is None, at the last capture."""
    rows = db.rows(
        "SELECT second, status, captures, bytes FROM time_series WHERE second > 0 ORDER BY second"
    )
    end = int(max(now or 0, rows[-1][0])) if rows else 0
    first = max(rows[0][0], end - _KEPT_SECONDS) if rows else 1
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
