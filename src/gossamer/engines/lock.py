"""Keeps a second crawl out of a folder. The kernel frees the locks however a process ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gossamer.errors import CrawlIsRunning


@contextmanager
def exclusive_use(folder: Path) -> Iterator[int]:
    """Gives a descriptor for workers to inherit: while one lives, it may still be writing."""
    with (
        (folder / ".launcher.lock").open("a") as own,
        (folder / ".workers.lock").open("a") as shared,
    ):
        if not _lock(own, 0.5):
            raise CrawlIsRunning(
                f"another crawl is running in {folder}; `gossamer status` shows it,"
                " and --dir starts one elsewhere"
            )
        if not _lock(shared, 10):
            raise CrawlIsRunning(f"workers of an earlier crawl are still running in {folder}")
        yield shared.fileno()


def _lock(file: IO[str], patience: float) -> bool:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
        else:
            return True
    return False
