"""Shows a map job as it runs."""

import sys
import time
from typing import Any, Self

from gossamer.jobs.runner import JobWatcher
from gossamer.log import say, warn

_PLAIN_LINE_SECONDS = 5.0


class JobDisplay(JobWatcher):
    """Shows a map job's progress: a bar on a terminal, and occasional lines elsewhere."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._bar: Any = None
        self._printed_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def say(self, message: str) -> None:
        warn(message)

    def progress(self, name: str, done: int, total: int) -> None:
        if self._quiet or done == total:
            self.__exit__()
        elif sys.stderr.isatty():
            self._bar = self._bar or _start_bar(name)
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif time.monotonic() - self._printed_at > _PLAIN_LINE_SECONDS:
            self._printed_at = time.monotonic()
            say(f"{name}: {done:,} of {total:,}")


def _start_bar(name: str) -> Any:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(name)
    bar.start()
    return bar
