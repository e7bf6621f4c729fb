"""What the table's queries need from a database. They are written once, with `?` for values."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from gossamer.errors import GossamerError, Unavailable
from gossamer.placement.shard_map import FIRST_SHARD

Row = tuple[Any, ...]

# The counters that `new_ids` draws from. Readers of the first three follow them in order.
SEALED_COUNTERS = ("checkpoint", "last_capture", "last_change")
ID_COUNTERS = (*SEALED_COUNTERS, "last_batch", "last_ip_lock", "last_task")


class TableError(GossamerError):
    """The database failed. The transaction under way, if any, is undone."""


class TableUnavailable(Unavailable):
    """The table's server is down, or cannot do the work for now."""

    server_answered = False
    is_of_first_shard = True


class Conflict(GossamerError):
    """A condition that a transaction required no longer holds, so the transaction is undone."""

    def __init__(self) -> None:
        super().__init__("another process changed the table meanwhile; run the command again")


class Database(ABC):
    """The interface that SQLite and PostgreSQL both implement for the table's queries.

    A query goes to one database. For a whole crawl that is its first shard, and `shards`,
    `shard_of` and `everywhere` lead to the others.
    """

    types: dict[str, str]  # this database's words for the schema's {placeholders}
    shard_number = FIRST_SHARD

    @abstractmethod
    def rows(self, sql: str, *values: Any) -> list[Row]: ...

    @abstractmethod
    def insert(self, into: str, rows: Sequence[Row], on_conflict: str = "DO NOTHING") -> None:
        """`into` is a table and its columns. No key may come twice."""

    @abstractmethod
    def transaction(self, *, write: bool = True) -> AbstractContextManager[None]:
        """Write transactions run one at a time, except in `one_round_trip`. A read transaction
        sees one consistent state.
        """

    @abstractmethod
    def checkpoint(self, *, exclusive: bool = False) -> AbstractContextManager[int]:
        """A transaction with a number, which every change of a site's rows needs.

        In `one_round_trip` it runs beside others, unless it is `exclusive`. Elsewhere it is always
        exclusive, and all earlier checkpoints are sealed when it begins.
        """

    @abstractmethod
    def new_ids(self, counter: str, number: int = 1) -> Sequence[int]:
        """Draws rising ids. In `one_round_trip` they are placeholders, which only queries can use."""

    @abstractmethod
    def highest_id(self, counter: str) -> str:
        """Returns SQL for the highest id that has been drawn, whether or not it is committed."""

    @abstractmethod
    def raise_counters(self, least: Mapping[str, int]) -> None:
        """Makes later ids higher than these. No other checkpoint may be under way."""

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

    def limit_cache(self, size: int) -> None:  # noqa: B027
        """Sets the bytes of this process's memory that the database may use for its pages."""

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

    def allocate(self, counter: str, number: int = 1) -> int:
        """Adds to a column of the crawl's row, and returns its old value plus one."""
        last: int = self.value(
            f"UPDATE crawl SET {counter} = {counter} + ? RETURNING {counter}", number
        )
        return last - number + 1

    # Writers that run side by side

    @contextmanager
    def one_round_trip(self) -> Iterator[None]:
        """Sends all its statements to the server as one message, when it ends.

        The lists that `rows` and `among` return are filled only then. The server has the whole of a
        transaction before it takes a lock, so a distant or frozen client holds up no other.
        """
        yield

    def require(self, sql: str, *values: Any) -> None:
        """Raises Conflict unless the statement returns a row."""
        if not self.rows(sql, *values):
            raise Conflict

    def require_none(self, sql: str, members: Sequence[Any]) -> None:
        """Raises Conflict if a query that ends in `IN` returns a row."""
        if self.among(sql, members):
            raise Conflict

    def lock_permits(self) -> None:  # noqa: B027
        """Keeps other transactions from granting page permits until this one ends."""

    def commit_so_far(self) -> None:  # noqa: B027
        """Shows the transaction's changes to the writers that run beside it, and begins another."""

    def allow_pauses(self) -> None:  # noqa: B027
        """Keeps a write transaction from being taken for frozen while this process works elsewhere."""

    def install_sealing(self) -> None:  # noqa: B027
        """Creates what checkpoints need besides tables."""

    def seal(self, *, wait: bool = False) -> None:  # noqa: B027
        """Seals the checkpoints that have committed; see sealing.py.

        Without `wait`, it does nothing if another process has just done so.
        """

    def last(self, counter: str) -> int:
        """Every row with an id up to this one is committed, or never will be."""
        return int(self.value(f"SELECT {counter} FROM crawl"))

    # Shards. A crawl in one database is its own only shard.

    @property
    def first_shard(self) -> "Database":
        """The database with all that belongs to no site: settings, workers, jobs and snapshots."""
        return self

    def shard(self, number: int) -> "Database":
        return self

    def shards(self) -> Sequence["Database"]:
        """Sites stay on their shards only within a read transaction or `no_shard_moves`."""
        return [self]

    def shards_of(self, sites: Iterable[int]) -> Mapping[int, "Database"]:
        return dict.fromkeys(sites, self)

    def shard_of(self, site: int) -> "Database":
        return self.shards_of([site])[site]

    def by_shard(self, sites: Iterable[int]) -> Mapping["Database", list[int]]:
        grouped = defaultdict(list)
        for site, shard in self.shards_of(sites).items():
            grouped[shard].append(site)
        return grouped

    @contextmanager
    def reading_shards(self) -> Iterator[None]:
        """A read transaction where sites could move. SQLite is spared a long one."""
        yield

    @contextmanager
    def reachable_shards(self) -> Iterator[list[str]]:
        """A read transaction that leaves out the shards that are down, and yields their errors."""
        with self.transaction(write=False):
            yield []

    @contextmanager
    def no_shard_moves(self) -> Iterator[None]:
        """Keeps all sites on their shards, for a command that changes them."""
        yield

    def of_site(self, site: int, sql: str, *values: Any) -> list[Row]:
        """Runs a query on the shard that has a site."""
        return self.rows(sql, *values)

    def everywhere(self, sql: str, *values: Any) -> list[Row]:
        """Returns the rows of all shards, one shard after another."""
        return [row for rows in self.ask_shards(lambda db: db.rows(sql, *values)) for row in rows]

    def among_everywhere(self, sql: str, members: Sequence[Any], *values: Any) -> list[Row]:
        answers = self.ask_shards(lambda db: db.among(sql, members, *values))
        return [row for rows in answers for row in rows]

    def total(self, sql: str, *values: Any) -> int:
        """Adds up the number that each shard answers with."""
        return int(sum(row[0] or 0 for row in self.everywhere(sql, *values)))

    def first_rows(self, sql: str, *values: Any, limit: int) -> list[Row]:
        """Returns the start of a result that is ordered by its first columns, which are unique.

        Each shard adds up to `limit` rows.
        """
        answers = self.ask_shards(lambda db: db.rows(f"{sql} LIMIT {limit}", *values))
        if len(answers) == 1:
            return answers[0]
        end = min((rows[-1] for rows in answers if len(rows) == limit), default=None)
        return sorted(row for rows in answers for row in rows if end is None or row <= end)

    def ask_shards(self, query: Callable[["Database"], list[Row]]) -> list[list[Row]]:
        return [query(self)]


def overwrite(key: str, columns: str) -> str:
    """The ON CONFLICT clause that replaces these columns."""
    assignments = ", ".join(
        f"{name} = excluded.{name}" for name in columns.replace(",", " ").split()
    )
    return f"({key}) DO UPDATE SET {assignments}"
