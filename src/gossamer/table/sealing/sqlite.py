"""SQLite has one writer at a time, so each checkpoint seals itself."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from gossamer.table.db.connection import SqlConnection
from gossamer.table.sealing.sealing import Sealing, allocate
from gossamer.table.sealing.staging import APPLY_SERIES_UPDATES, APPLY_SITE_UPDATES, TRIM_SERIES


class SqliteSealing(Sealing):
    """Keeps its counters in the crawl's row."""

    def __init__(self, db: SqlConnection) -> None:
        self._db = db

    @contextmanager
    def checkpoint(self, *, exclusive: bool = False) -> Iterator[int]:
        with self._db.transaction():
            yield allocate(self._db, "checkpoint")
            _apply_staged(self._db)

    def new_ids(self, counter: str, number: int = 1) -> Sequence[int]:
        first = allocate(self._db, counter, number) if number else 0
        return range(first, first + number)

    def highest_id(self, counter: str) -> str:
        return f"(SELECT {counter} FROM crawl)"

    def raise_counters(self, least: Mapping[str, int]) -> None:
        for counter, number in least.items():
            self._db.run(f"UPDATE crawl SET {counter} = max({counter}, ?)", number)


def _apply_staged(db: SqlConnection) -> None:
    if db.row("SELECT 1 FROM site_updates LIMIT 1"):
        db.run(
            "UPDATE crawl SET sites = sites + (SELECT count(DISTINCT site) FROM site_updates u"
            " WHERE name > '' AND NOT EXISTS (SELECT 1 FROM sites WHERE id = u.site))"
        )
        number = "(SELECT checkpoint FROM crawl)"
        db.run(APPLY_SITE_UPDATES.format(updates="site_updates", number=number))
        db.run("DELETE FROM site_updates")
    if db.row("SELECT 1 FROM series_updates LIMIT 1"):
        db.run(APPLY_SERIES_UPDATES.format(updates="series_updates"))
        db.run("DELETE FROM series_updates")
        db.run(TRIM_SERIES)
