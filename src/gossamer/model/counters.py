"""The counts that are kept for each site and for the whole crawl."""

import msgspec

from gossamer.model.urls import State


class Counters(msgspec.Struct, gc=False):
    """Counts for a site or the whole crawl, or a change in them."""

    waiting: int = 0  # these four count URLs, in the order of State
    fetched: int = 0
    failed: int = 0
    refused: int = 0
    pages: int = 0
    captures: int = 0
    bytes: int = 0
    refused_links: int = 0
    unseen: int = 0  # URLs that are predicted, but not yet found

    def count(self, state: State, change: int) -> None:
        name = self.__struct_fields__[state]
        setattr(self, name, getattr(self, name) + change)

    def __add__(self, other: "Counters") -> "Counters":
        return Counters(*map(int.__add__, self.values(), other.values()))

    def __sub__(self, other: "Counters") -> "Counters":
        return Counters(*map(int.__sub__, self.values(), other.values()))

    def values(self) -> tuple[int, ...]:
        return msgspec.structs.astuple(self)

    @property
    def known(self) -> int:
        return self.waiting + self.fetched + self.failed + self.refused
