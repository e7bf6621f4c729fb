"""Temporary folders that last as long as their process, even if it is killed."""

import atexit
import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from gossamer import platform

STALE_SECONDS = 600.0
_PREFIX = ".gossamer-reading-"
_folders: dict[Path, tuple[Path, IO[str]]] = {}
_lock = threading.Lock()


def scratch_folder(parent: Path, name: str) -> Path:
    """Returns this process's folder of that name, somewhere under `parent`.

    It is removed at exit, and not before, because a query's result is read lazily. Only if it is
    one of several, and was not asked for in ten minutes, does it go earlier.
    """
    with _lock:
        root = _own_folder(parent.absolute())
        (folder := root / name).mkdir(exist_ok=True)
        folder.touch()
        group = name.partition("-")[0]
        for other in root.glob(f"{group}-*"):
            if other.stat().st_mtime < time.time() - STALE_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
        return folder


def _own_folder(parent: Path) -> Path:
    if parent not in _folders or not _folders[parent][0].exists():
        parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(parent)
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        # The lock gets its name once it is held, so that no one takes the folder for abandoned.
        platform.try_lock(lock := (folder / "new.lock").open("w"))
        (folder / "new.lock").rename(folder / "owner.lock")
        atexit.register(_remove, folder, lock, os.getpid())
        _folders[parent] = folder, lock
    return _folders[parent][0]


def _remove(folder: Path, lock: IO[str], owner: int) -> None:
    lock.close()
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    """Removes the folders of processes that were killed."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), (folder / "owner.lock").open("r+") as lock:
            if platform.try_lock(lock):
                shutil.rmtree(folder)
