"""Messages on stderr: plain lines, or JSON. Workers inherit the choice with their environment."""

import logging
import os
import sys
import time
from pathlib import Path
from typing import Any, TextIO

from gossamer.text import json_text, printable

VARIABLE = "GOSSAMER_LOG"
logger = logging.getLogger("gossamer")  # the Python API's


def is_json() -> bool:
    return os.environ.get(VARIABLE) == "json"


def say(message: str = "", event: str = "message", **fields: Any) -> None:
    if is_json():
        level = {"error": "error", "warning": "warning"}.get(event, "info")
        line = json_text(
            {
                "time": round(time.time(), 3),
                "level": level,
                "event": event,
                "message": printable(message),
                **fields,
            }
        )
    else:
        line = printable(message)
    try:
        # In one write, so that several processes' lines do not mix.
        sys.stderr.write(line + "\n")
        sys.stderr.flush()
    except BrokenPipeError:  # a message that nobody reads must not end the work
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Drops all further output, with that in the buffer, which would fail again at the exit."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def event(name: str, **fields: Any) -> None:
    """Reports what only a program would want to know."""
    if is_json():
        say("", name, **fields)


def warn(message: str) -> None:
    say(message, "warning")
