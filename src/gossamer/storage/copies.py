"""A node's copies of the segments that it wrote, so that map tasks can read them from its own disk."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha1
from pathlib import Path

from gossamer.fetch.body import Body


class Copies:
    """One node's cache of segments on its local disk.

    The size limit applies to `folder` and its sibling folders together. The oldest files go first.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, name: str) -> Path:
        return self._folder / sha1(name.encode()).hexdigest()

    def keep(self, name: str, pieces: Iterable[Body], limit: int) -> None:
        """Stores a copy. Failures are ignored, because the archive has the segment too."""
        with suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with (draft := self._folder / secrets.token_hex(8)).open("wb") as file:
                file.writelines(block for piece in pieces for block in piece.blocks())
            draft.replace(self.path(name))
        with suppress(OSError):
            files = [(path.stat(), path) for path in self._folder.parent.glob("*/*")]
            for found, path in sorted(files, key=lambda file: -file[0].st_mtime):
                if (limit := limit - found.st_size) < 0:
                    path.unlink()

    def read(self, name: str, offset: int, length: int) -> bytes | None:
        with suppress(OSError), self.path(name).open("rb") as file:
            file.seek(offset)
            return file.read(length)
        return None
