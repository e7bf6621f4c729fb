"""What a launcher tells a new worker."""

import msgspec

from gossamer.fetch.access import Access
from gossamer.table.cluster.registry import WorkerLocation
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.worker.hooks import Plugin

TRY_AGAIN = 75  # a worker's exit status when it has lost its lease, or its table


class WorkerConfig(msgspec.Struct):
    """All that a worker needs and cannot read from the table. It is sent through a pipe."""

    storage: CrawlStorage
    lease: int
    access: Access
    location: WorkerLocation = msgspec.field(default_factory=WorkerLocation)
    copies: str = ""  # a folder for local copies of its segments
    crash_marker: int = -1  # a file descriptor
    plugins: list[Plugin] = []
