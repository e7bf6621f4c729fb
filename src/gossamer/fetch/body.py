"""The bytes of one response. A large one moves to a temporary file, so memory stays bounded."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

from gossamer import platform

IN_MEMORY = 1 << 20


class Body:
    """A buffer that is only appended to, in memory or in a temporary file."""

    __slots__ = ("__weakref__", "_file", "_pieces", "size")

    def __init__(self, data: bytes = b"") -> None:
        self._pieces = [data] if data else []
        self._file: IO[bytes] | None = None
        self.size = len(data)

    def append(self, data: bytes) -> None:
        self.size += len(data)
        self._pieces.append(data)
        if self.size > IN_MEMORY:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.writelines(self._pieces)
            self._file.flush()
            self._pieces.clear()

    def blocks(self) -> Iterable[bytes]:
        return self._pieces if self._file is None else self._from_file(self._file)

    def _from_file(self, file: IO[bytes]) -> Iterator[bytes]:
        for offset in range(0, self.size, IN_MEMORY):
            yield platform.read_at(file, IN_MEMORY, offset)

    def start(self, length: int) -> bytes:
        if self._file is None:
            return b"".join(self._pieces)[:length]
        return platform.read_at(self._file, min(length, self.size), 0)
