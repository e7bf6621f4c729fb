"""A point in a crawl's history, and which rows belong to it."""

import msgspec

from gossamer.table.db import meta
from gossamer.table.db.database import Database

CheckpointRanges = tuple[tuple[int, int], ...]


class PointInTime(msgspec.Struct, frozen=True):
    """Selects the state of a crawl at the present, at a past time or at a snapshot."""

    checkpoint: int
    undone: CheckpointRanges  # a rollback hides the captures made strictly between two checkpoints
    time: float | None = None
    is_snapshot: bool = False

    def has(self, checkpoint: int) -> bool:
        return checkpoint <= self.checkpoint and not any(a < checkpoint < b for a, b in self.undone)

    @property
    def captures(self) -> str:
        """The SQL condition for the captures that are visible at this point."""
        conditions = [f"checkpoint <= {self.checkpoint}"]
        conditions += [
            f"NOT (checkpoint > {after} AND checkpoint < {before})" for after, before in self.undone
        ]
        return " AND ".join(
            conditions if self.time is None else [*conditions, f"time <= {self.time!r}"]
        )

    def rows(self, table: str, columns: str) -> str:
        """Returns SQL for a table's rows as they were at this point, if it is a snapshot."""
        if not self.is_snapshot:
            return table
        was = f"checkpoint <= {self.checkpoint}"
        return (
            f"(SELECT {columns} FROM {table} WHERE {was} UNION ALL"
            f" SELECT {columns} FROM old_{table} WHERE {was} AND until > {self.checkpoint})"
        )


def present(db: Database) -> PointInTime:
    with db.transaction(write=False):
        return PointInTime(
            checkpoint=meta.last_checkpoint(db), undone=meta.get(db, "undone", (), CheckpointRanges)
        )


def recount_captures(db: Database) -> None:
    db.run(
        f"UPDATE crawl SET captures = (SELECT count(*) FROM captures WHERE {present(db).captures})"
    )
