"""Where an archive's files are kept. Segments are under `warc/`, and job output under `parquet/`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path

from gossamer.fetch.body import Body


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
    def sizes(self, prefix: str) -> dict[str, int]:
        """Returns the size of each file whose name starts with `prefix`."""

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def truncate(self, name: str, length: int) -> None: ...

    @abstractmethod
    def local_path(self, name: str, cache: Path) -> Path:
        """Returns a local path for a file that never changes, copying it to `cache` if needed."""

    def truncate_uncommitted(self, prefix: str, committed: Mapping[str, int]) -> None:
        """Drops what a dead lease wrote but never committed. `prefix` starts its files' names."""
        for name, size in self.sizes(prefix).items():
            if name not in committed:
                # A prune may be writing this file. The garbage_files table says when to delete it.
                if "-p" not in name.removeprefix(prefix):
                    self.delete(name)
            elif size > committed[name]:
                self.truncate(name, committed[name])
