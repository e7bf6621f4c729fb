"""Ends leases: the worker's own when it stops, and those of workers that have died."""

import threading
import time
from contextlib import closing, suppress

from gossamer.errors import GossamerError
from gossamer.table.cluster import cleanup, leases
from gossamer.table.cluster.polling import PollResult
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.worker.sync.table_client import TableClient


class Leases:
    """Frees the sites of this worker, or of a dead one, for other workers to claim."""

    def __init__(self, table: TableClient, storage: CrawlStorage) -> None:
        self._table, self._storage = table, storage

    async def end_own(self) -> None:
        await self._table.call(lambda db: leases.end_own(db, self._table.lease))

    async def end_expired(self, poll: PollResult) -> None:
        """Only on a cluster. On one machine, the launcher sees its workers die."""
        # After an outage of the table every lease has expired, so workers get time to renew.
        since_outage = time.monotonic() - self._table.executor.recovered_at
        if not self._storage.table or since_outage <= leases.LEASE_SECONDS / 2:
            return
        ended = []
        if any(worker.expired for lease, worker in poll.workers.items() if lease != poll.lease):
            ended += await self._table.call(leases.end_expired)
        if poll.has_expired_lease_elsewhere:
            ended += await self._table.call(leases.end_expired_elsewhere)
        if ended:
            threading.Thread(target=self._clean_up, args=[set(ended)], daemon=True).start()

    def _clean_up(self, ended: set[leases.Lease]) -> None:
        """Runs on its own thread, so that another's slow archive cannot delay our heartbeat."""
        with suppress(GossamerError), closing(self._storage.open_table()) as db:
            cleanup.clean_up_leases(self._storage, db, ended)
