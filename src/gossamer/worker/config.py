"""What a launcher tells a new worker."""

import msgspec

from gossamer.fetch.access import Access
from gossamer.table.cluster.registry import Seat
from gossamer.table.crawl_storage import Home
from gossamer.worker.hooks import Plugin


class Orders(msgspec.Struct):
    home: Home
    lease: int
    access: Access
    seat: Seat = msgspec.field(default_factory=Seat)
    copies: str = ""  # a folder for copies of its segments
    note: int = -1  # a file descriptor
    plugins: list[Plugin] = []


TRY_AGAIN = 75  # a worker's exit status when it has lost its lease, or its table
