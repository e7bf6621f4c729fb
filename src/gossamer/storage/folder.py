"""An archive in a folder."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gossamer import platform
from gossamer.fetch.body import Body
from gossamer.storage.store import Store


class FolderStore(Store):
    """A Store on a local or shared file system, which can append to files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def locate(self, name: str) -> str:
        return str(self.folder / name)

    def write(self, name: str, pieces: Iterable[Body]) -> None:
        path = self.folder / name
        is_new = not path.exists()
        if is_new:
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=1 << 20) as file:
            for piece in pieces:
                file.writelines(piece.blocks())
            platform.sync_file(file)
        if is_new:
            platform.sync_folder(path.parent)
            platform.sync_folder(path.parent.parent)

    def read(self, name: str, offset: int, length: int) -> bytes:
        with (self.folder / name).open("rb", buffering=0) as file:
            return platform.read_at(file, length, offset)

    def size(self, name: str) -> int | None:
        with suppress(FileNotFoundError):
            return (self.folder / name).stat().st_size
        return None

    def sizes(self, prefix: str) -> dict[str, int]:
        folder, _, start = prefix.rpartition("/")
        found = {}
        for path in (self.folder / folder).glob(f"{start}*" if start else "**/*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    found[str(path.relative_to(self.folder))] = path.stat().st_size
        return found

    def delete(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
        if name.count("/") > 1:
            with suppress(OSError):
                (self.folder / name).parent.rmdir()

    def rename(self, name: str, new_name: str) -> None:
        (self.folder / name).rename(path := self.folder / new_name)
        platform.sync_folder(path.parent)

    def truncate(self, name: str, length: int) -> None:
        os.truncate(self.folder / name, length)

    def local_path(self, name: str, cache: Path) -> Path:
        return self.folder / name
