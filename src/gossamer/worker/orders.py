"""What a launcher tells a new worker."""

import msgspec

from gossamer.fetch.access import Access
from gossamer.table.home import Home


class Orders(msgspec.Struct):
    home: Home
    lease: int
    access: Access
    note: int = -1  # a file descriptor
