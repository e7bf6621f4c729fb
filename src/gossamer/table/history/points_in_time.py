"""A point in a crawl's history, and which rows belong to it."""

import msgspec

from gossamer.table.db import meta
from gossamer.table.db.database import Database

Gaps = tuple[tuple[int, int], ...]


class Moment(msgspec.Struct, frozen=True):
    checkpoint: int
    undone: Gaps  # a rollback hides the captures made strictly between two checkpoints
    time: float | None = None
    is_snapshot: bool = False

    def has(self, checkpoint: int) -> bool:
        return checkpoint <= self.checkpoint and not any(a < checkpoint < b for a, b in self.undone)

    @property
    def captures(self) -> str:
        """The SQL condition for a capture that is part of this moment."""
        terms = [f"checkpoint <= {self.checkpoint}"]
        terms += [
            f"NOT (checkpoint > {after} AND checkpoint < {before})" for after, before in self.undone
        ]
        return " AND ".join(terms if self.time is None else [*terms, f"time <= {self.time!r}"])

    def rows(self, table: str, columns: str) -> str:
        """A subquery for a table whose rows change."""
        if not self.is_snapshot:
            return table
        was = f"checkpoint <= {self.checkpoint}"
        return (
            f"(SELECT {columns} FROM {table} WHERE {was} UNION ALL"
            f" SELECT {columns} FROM old_{table} WHERE {was} AND until > {self.checkpoint})"
        )


def present(db: Database) -> Moment:
    with db.transaction(write=False):
        return Moment(meta.last_checkpoint(db), meta.get(db, "undone", (), Gaps))


def recount_captures(db: Database) -> None:
    db.run(
        f"UPDATE crawl SET captures = (SELECT count(*) FROM captures WHERE {present(db).captures})"
    )
