"""A worker's connection to its shard of the table."""

from collections.abc import Callable

from gossamer.table.database import Database
from gossamer.table.shards.locator import ShardLocator
from gossamer.worker.sync.executor import Result, RetryingExecutor


class TableClient:
    """Runs a worker's queries one after another.

    So no checkpoint can change a row while it is being read, and whatever is newer than the row is
    still in memory.
    """

    def __init__(self, db: Database, lease: int, *, is_remote: bool) -> None:
        self.lease, self.shard = lease, db.shards.own_number
        self.executor = RetryingExecutor(lease, reports_waits=is_remote)
        self.locator = ShardLocator(db.shards.first)
        self._db = db

    async def call(self, query: Callable[[Database], Result]) -> Result:
        return await self.executor.call(lambda: query(self._db))
