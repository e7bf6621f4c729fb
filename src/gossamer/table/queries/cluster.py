"""The directory's two levels, for people: regions, and their workers."""

from collections import defaultdict

import msgspec

from gossamer.table.cluster import leases, moves, registry
from gossamer.table.cluster.moves import PastMove
from gossamer.table.db.database import Database


class WorkerStatus(msgspec.Struct):
    worker: int
    node: str
    rack: str
    connections: int
    sites: int
    in_flight: int
    pages_per_second: float
    links: int
    links_sent: int
    links_kept: float | None  # the share that stayed inside it
    load: float  # the coefficient: seconds of work
    cpu: float
    memory: float
    lag: float
    trouble: str


class RegionStatus(msgspec.Struct):
    region: str
    sites: int
    pages_per_second: float
    workers: list[WorkerStatus]


class Cluster(msgspec.Struct):
    regions: list[RegionStatus]
    moves: int
    recent_moves: list[PastMove]


def cluster(db: Database) -> Cluster:
    regions = defaultdict(list)
    with db.transaction(write=False):
        busy = leases.busy_sites(db)
        for lease, (location, heartbeat, expired) in registry.members(db).items():
            load = heartbeat.load
            kept = max(1 - heartbeat.links_sent / heartbeat.links, 0.0) if heartbeat.links else None
            regions[location.region].append(
                WorkerStatus(
                    *(
                        lease,
                        location.node,
                        location.rack,
                        location.connections or load.connections,
                        busy[lease],
                        heartbeat.in_flight,
                    ),
                    *(
                        0.0 if expired else heartbeat.rate,
                        heartbeat.links,
                        heartbeat.links_sent,
                        kept,
                    ),
                    *(load.coefficient, load.cpu, load.memory, load.lag),
                    "its lease has expired" if expired else heartbeat.error,
                )
            )
        return Cluster(
            [
                RegionStatus(
                    name,
                    sum(w.sites for w in workers),
                    sum(w.pages_per_second for w in workers),
                    workers,
                )
                for name, workers in sorted(regions.items())
            ],
            db.value("SELECT last_move FROM crawl"),
            moves.recent(db, 10),
        )
