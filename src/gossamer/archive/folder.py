"""An archive of segments in a folder."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from gossamer.fetch.body import Body


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def locate(self, name: str) -> str:
        return str(self.folder / name)

    def append(self, name: str, pieces: Iterable[Body]) -> None:
        """Returns once the bytes are durable."""
        path = self.folder / name
        is_new = not path.exists()
        if is_new:
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=1 << 20) as file:
            for piece in pieces:
                file.writelines(piece.blocks())
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            for folder in (path.parent, path.parent.parent):
                descriptor = os.open(folder, os.O_RDONLY)
                os.fsync(descriptor)
                os.close(descriptor)

    def read(self, name: str, offset: int, length: int) -> bytes:
        with (self.folder / name).open("rb", buffering=0) as file:
            return os.pread(file.fileno(), length, offset)

    def size(self, name: str) -> int:
        return (self.folder / name).stat().st_size

    def cut_tails(self, prefix: str, committed: Mapping[str, int]) -> None:
        """Drops what a dead lease wrote but never committed. `prefix` starts its files' names."""
        for path in self.folder.glob(f"{prefix}*.warc.gz"):
            if path.name not in committed:
                path.unlink(missing_ok=True)
            elif path.stat().st_size > committed[path.name]:
                os.truncate(path, committed[path.name])
