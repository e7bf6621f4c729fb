"""The interface by which checkpoints draw ids and are sealed. staging.py says what sealing does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from gossamer.table.db.connection import SqlConnection

# The counters that `new_ids` draws from. Readers of the first three follow them in order.
SEALED_COUNTERS = ("checkpoint", "last_capture", "last_change")
ID_COUNTERS = (*SEALED_COUNTERS, "last_batch", "last_ip_lock", "last_task")


class Sealing(ABC):
    """Numbers the checkpoints of one database and their rows, and shows them to readers in order."""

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

    def install(self) -> None:  # noqa: B027
        """Creates what checkpoints need besides tables."""

    def replace_functions(self) -> None:  # noqa: B027
        """Stores the database's functions again, as they name columns that an upgrade may rename."""

    def seal(self, *, wait: bool = False) -> None:  # noqa: B027
        """Seals the checkpoints that have committed.

        Without `wait`, it does nothing if another process has just done so.
        """


def allocate(db: SqlConnection, counter: str, number: int = 1) -> int:
    """Adds to a column of the crawl's row, and returns its old value plus one."""
    last: int = db.value(f"UPDATE crawl SET {counter} = {counter} + ? RETURNING {counter}", number)
    return last - number + 1
