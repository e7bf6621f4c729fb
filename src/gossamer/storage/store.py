"""Where an archive's files are kept. Segments are under `warc/`, and job output under `parquet/`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from gossamer.errors import GossamerError
from gossamer.fetch.body import Body
from gossamer.storage import names
from gossamer.storage.scanning import whole_records

_BLOCK = 8 << 20


class Store(ABC):
    """The interface to an archive's files, in a folder or on S3.

    A missing file raises FileNotFoundError, and any other failure an OSError.
    """

    appends = True  # false if a file is written once, whole

    @abstractmethod
    def locate(self, name: str) -> str:
        """A path or URL for other programs."""

    @abstractmethod
    def write(self, name: str, pieces: Iterable[Body]) -> None:
        """Adds to a file, and returns once the bytes are durable."""

    @abstractmethod
    def read(self, name: str, offset: int, length: int) -> bytes: ...

    @abstractmethod
    def size(self, name: str) -> int | None:
        """Returns None for a missing file."""

    @abstractmethod
    def sizes(self, prefix: str) -> dict[str, int]:
        """Returns the size of each file whose name starts with `prefix`."""

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def rename(self, name: str, new_name: str) -> None:
        """At every moment, the bytes are durable under at least one of the names."""

    @abstractmethod
    def truncate(self, name: str, length: int) -> None: ...

    @abstractmethod
    def local_path(self, name: str, cache: Path) -> Path:
        """Returns a local path for a file that never changes, copying it to `cache` if needed."""

    def blocks(self, name: str, start: int, end: int) -> Iterator[Body]:
        """Reads a range of a file in parts, for writing it to another."""
        for offset in range(start, end, _BLOCK):
            size = min(_BLOCK, end - offset)
            if len(data := self.read(name, offset, size)) < size:
                raise GossamerError(
                    f"{self.locate(name)} is cut short; `gossamer check` says what is lost, and --repair mends it"
                )
            yield Body(data)

    def truncate_uncommitted(self, prefix: str, committed: Mapping[str, int]) -> None:
        """Cuts off what a dead lease wrote but never committed. `prefix` starts its files' names."""
        for name, size in self.sizes(prefix).items():
            if names.is_written_by_a_worker(name):
                self.cut(name, committed.get(name, 0), size)

    def cut(self, name: str, length: int, size: int) -> None:
        """Cuts a worker's file of `size` bytes back to `length`, keeping any whole captures."""
        if length and size <= length:
            return
        # On a cluster, another process may be cutting the same file.
        with suppress(FileNotFoundError):
            records = whole_records(partial(self.read, name), length, size)
            if any(record.is_capture for record in records):
                self.make_orphan_of_tail(name, length, size)
            elif length:
                self.truncate(name, length)
            else:
                self.delete(name)

    def make_orphan(self, name: str) -> None:
        if not name.endswith(names.ORPHAN):
            self.rename(name, names.orphan_name(name))

    def make_orphan_of_tail(self, name: str, length: int, size: int) -> None:
        """Moves the bytes past `length` to an orphan, which is durable before they are cut."""
        if not length:
            self.make_orphan(name)
            return
        orphan = names.orphan_name(name)
        try:
            self.write(orphan, self.blocks(name, length, size))
        except (GossamerError, OSError):
            self.delete(orphan)  # the segment still has these bytes
            raise
        self.truncate(name, length)
