"""A bounded memory of what a site's pages have shown."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable

from gossamer.web.urls.keys import hash64


class Remembered:
    """A compact set of 4-byte hashes. It starts afresh when full, so old items look new again."""

    def __init__(self, most: int = 30_000) -> None:
        self._hashes, self._most = array("I"), most

    def add(self, item: bytes, *, only_test: bool = False) -> bool:
        """Returns whether the item is new."""
        hashes, value = self._hashes, hash64(item) & 0xFFFF_FFFF
        index = bisect_left(hashes, value)
        if index < len(hashes) and hashes[index] == value:
            return False
        if len(hashes) >= self._most:
            del hashes[:]
        elif not only_test:
            hashes.insert(index, value)
        return True

    def new_among(self, label: str, items: Iterable[str]) -> list[str]:
        return [item for item in items if self.add(f"{label} {item}".encode())]

    def has(self, item: bytes) -> bool:
        return not self.add(item, only_test=True)
