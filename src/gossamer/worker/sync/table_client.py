"""A worker's one connection to the table."""

from collections.abc import Callable

from gossamer.table.db.database import Database
from gossamer.worker.sync.executor import Result, RetryingExecutor


class TableClient:
    """Runs a worker's queries one after another.

    So no checkpoint can change a row while it is being read, and whatever is newer than the row is
    still in memory.
    """

    def __init__(self, db: Database, lease: int) -> None:
        self.lease = lease
        self.executor = RetryingExecutor(lease)
        self._db = db

    async def call(self, query: Callable[[Database], Result]) -> Result:
        return await self.executor.call(lambda: query(self._db))
