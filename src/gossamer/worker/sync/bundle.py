"""Builds the parts that keep one worker in step with the table."""

from typing import NamedTuple

from gossamer.table.database import Database
from gossamer.worker.config import WorkerConfig
from gossamer.worker.steps.bundle import Steps
from gossamer.worker.sync.checkpoints import Checkpoints
from gossamer.worker.sync.clock import ClockWatch
from gossamer.worker.sync.ip_locks import IpLocks
from gossamer.worker.sync.lease import Leases
from gossamer.worker.sync.leased_sites import LeasedSites
from gossamer.worker.sync.load_meter import LoadMeter
from gossamer.worker.sync.loader import Loader
from gossamer.worker.sync.partitioning import Partitioning
from gossamer.worker.sync.placement import MovePlanner
from gossamer.worker.sync.poller import Poller
from gossamer.worker.sync.quota import Quota
from gossamer.worker.sync.shard_tasks import ShardTasks
from gossamer.worker.sync.site_budgets import SiteBudgets
from gossamer.worker.sync.table_client import TableClient


class Sync(NamedTuple):
    """The parts that read from and write to the table. Each has one job."""

    table: TableClient
    loader: Loader
    checkpoints: Checkpoints
    poller: Poller
    quota: Quota
    ip_locks: IpLocks
    leased_sites: LeasedSites
    move_planner: MovePlanner
    partitioning: Partitioning
    leases: Leases
    site_budgets: SiteBudgets
    load_meter: LoadMeter
    shard_tasks: ShardTasks
    clock: ClockWatch


def build_sync(db: Database, config: WorkerConfig, steps: Steps) -> Sync:
    table = TableClient(db, config.lease, is_remote=bool(config.storage.table))
    region = config.location.region
    frontier, router = steps.frontier, steps.router
    quota, ip_locks = Quota(frontier, steps.bandwidth), IpLocks(frontier, steps.addresses)
    load_meter, leased_sites = LoadMeter(steps, region), LeasedSites(table, router, config.location)
    checkpoints = Checkpoints(table, config, router, steps.recorder, quota, steps.client.secrets)
    if steps.renderer:
        steps.renderer.resources.cache.query_table = table.call
    return Sync(
        table=table,
        loader=Loader(table, router, steps.reparser),
        checkpoints=checkpoints,
        poller=Poller(table, frontier, load_meter, quota, ip_locks, leased_sites, checkpoints),
        quota=quota,
        ip_locks=ip_locks,
        leased_sites=leased_sites,
        move_planner=MovePlanner(table, frontier.settings),
        partitioning=Partitioning(table, steps, load_meter, config.location),
        leases=Leases(table, config.storage),
        site_budgets=SiteBudgets(table, frontier),
        load_meter=load_meter,
        shard_tasks=ShardTasks(config, frontier.settings),
        clock=ClockWatch(table, frontier),
    )
