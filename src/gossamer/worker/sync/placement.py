"""The oldest worker plans which sites move between workers, so the cluster needs no master."""

import time

from gossamer.placement import rounds
from gossamer.placement.loads import WorkerLoad
from gossamer.table.cluster import moves
from gossamer.table.cluster.polling import PollResult
from gossamer.table.cluster.registry import RegisteredWorker
from gossamer.table.db.database import Database
from gossamer.worker.sync.table_client import TableClient

_ROUND_SECONDS = 0.5


class MovePlanner:
    """Runs a round of placement twice a second, if this worker is the oldest of several."""

    def __init__(self, table: TableClient, strategy: str) -> None:
        self._table, self._strategy = table, strategy
        self._planned_at = time.monotonic()

    async def plan_if_oldest(self, poll: PollResult) -> None:
        workers, now = poll.responsive_workers(), time.monotonic()
        if (
            poll.lease == min(workers)
            and len(workers) > 1
            and now - self._planned_at > _ROUND_SECONDS
        ):
            self._planned_at = now
            await self._table.call(lambda db: self._plan(db, workers))

    def _plan(self, db: Database, workers: dict[int, RegisteredWorker]) -> None:
        loads = [
            WorkerLoad(
                lease=lease,
                region=workers[lease].location.region,
                load=workers[lease].heartbeat.load,
                site_loads=site_loads,
            )
            for lease, site_loads in moves.current_site_loads(db, workers).items()
        ]
        if planned := rounds.plan_moves(loads, self._strategy):
            moves.request(db, self._table.lease, planned)
