"""The `gossamer` command."""

import atexit
import gc
from collections.abc import Sequence
from importlib import import_module

from gossamer.cli.output import until_pipe_closes
from gossamer.cli.parser import build_parser
from gossamer.errors import GossamerError, UsageError, describe
from gossamer.log import say


def main(arguments: Sequence[str] | None = None) -> int:
    # Collecting garbage among freshly imported modules, and again at the exit, finds none.
    gc.set_threshold(20_000, 5, 5)
    atexit.register(gc.freeze)
    status: int | None = None
    try:
        with until_pipe_closes():
            options = build_parser().parse(arguments)
            # Each command's module is imported only when it runs, so that all start quickly.
            module, _, function = options.handler.partition(":")
            status = getattr(import_module(f"gossamer.cli.{module}"), function)(options)
    except (GossamerError, OSError) as error:
        say(f"gossamer: {describe(error)}", "error")
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return status or 0
