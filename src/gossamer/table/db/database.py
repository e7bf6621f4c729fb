"""What the table's queries need from a database. They are written once, with `?` for values."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from gossamer.errors import GossamerError, Unavailable

Row = tuple[Any, ...]


class TableError(GossamerError):
    """The database failed. The transaction under way, if any, is undone."""


class TableUnavailable(Unavailable):
    """The table's server is down, or cannot do the work for now."""

    server_answered = False


class Database(ABC):
    """The interface that SQLite and PostgreSQL both implement for the table's queries."""

    types: dict[str, str]  # this database's words for the schema's {placeholders}

    @abstractmethod
    def rows(self, sql: str, *values: Any) -> list[Row]: ...

    @abstractmethod
    def insert(self, into: str, rows: Sequence[Row], on_conflict: str = "DO NOTHING") -> None:
        """`into` is a table and its columns. No key may come twice."""

    @abstractmethod
    def transaction(self, *, write: bool = True) -> AbstractContextManager[None]:
        """Write transactions run one at a time. A read transaction sees one consistent state."""

    @abstractmethod
    def stream(self, sql: str) -> Iterator[list[Row]]:
        """A result of any size, in batches. Call it within a transaction."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def columns_of(self, table: str) -> list[str]: ...

    @abstractmethod
    def on_change(self, table: str, when: str, statement: str) -> None:
        """Runs a statement for each row, called OLD, that is deleted or gets a new checkpoint."""

    @abstractmethod
    def drop_on_change(self, table: str) -> None: ...

    @abstractmethod
    def now(self) -> float:
        """The one clock that all workers compare leases against."""

    @abstractmethod
    def close(self) -> None: ...

    def become_launcher(self) -> bool:
        """Takes the launcher's lock, or returns False. A crawl in a folder uses a lock file."""
        return True

    def disconnect(self) -> None:  # noqa: B027
        """Gives a server's connection back until the next query. Call it outside a transaction."""

    @contextmanager
    def first_load(self, table: str) -> Iterator[None]:
        """Wraps the first bulk load of a table that no worker uses yet, to make it faster."""
        yield

    def expect_short_statements(self) -> None:  # noqa: B027
        """Declares that no statement will change more rows than fit in memory."""

    def run(self, sql: str, *values: Any) -> None:
        self.rows(sql, *values)

    def row(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: Any) -> Any:
        return (self.row(sql, *values) or (None,))[0]

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def among(self, sql: str, members: Sequence[Any], *values: Any) -> list[Row]:
        """Runs a query that ends in `IN` for a list of any length."""
        found = []
        for start in range(0, len(members), 512):
            part = list(members[start : start + 512])
            # Padding to a power of two keeps the number of prepared statements small.
            part += part[:1] * ((1 << (len(part) - 1).bit_length()) - len(part))
            found += self.rows(f"{sql} ({','.join('?' * len(part))})", *values, *part)
        return found

    @contextmanager
    def checkpoint(self) -> Iterator[int]:
        """A transaction with a number. The crawl's one row is locked until it commits, so
        the numbers are in commit order.
        """
        with self.transaction():
            yield self.value("UPDATE crawl SET checkpoint = checkpoint + 1 RETURNING checkpoint")

    def allocate(self, counter: str, number: int = 1) -> int:
        """Reserves `number` consecutive ids, and returns the first."""
        last: int = self.value(
            f"UPDATE crawl SET {counter} = {counter} + ? RETURNING {counter}", number
        )
        return last - number + 1


def overwrite(key: str, columns: str) -> str:
    """The ON CONFLICT clause that replaces these columns."""
    assignments = ", ".join(
        f"{name} = excluded.{name}" for name in columns.replace(",", " ").split()
    )
    return f"({key}) DO UPDATE SET {assignments}"
