"""Opens a file that a user saved."""

import io
import json
import sys
from pathlib import Path
from typing import TextIO

from gossamer.errors import UsageError, describe

LONGEST_LINE = 100_000
_LARGEST_SMALL_FILE = 10 << 20


def open_text(name: str) -> TextIO:
    """`-` is stdin. Bytes that cannot be decoded become U+FFFD, so the caller can report them."""
    try:
        stream = io.BufferedReader(
            io.FileIO(sys.stdin.fileno(), closefd=False)
            if name == "-"
            else io.FileIO(Path(name).expanduser())
        )
        start = stream.peek(4)[:4]
    except OSError as error:
        raise UsageError(describe(error)) from None
    if start.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"{\\rt", b"SQLi")):
        stream.close()
        raise UsageError(
            f"{name} is an archive or a document, not text; unpack it, or save it as text"
        )
    return io.TextIOWrapper(stream, json.detect_encoding(start), "replace")


def read_text(name: str) -> str:
    with open_text(name) as file:
        text = file.read(_LARGEST_SMALL_FILE + 1)
    if len(text) > _LARGEST_SMALL_FILE:
        raise UsageError(
            f"{name} is over {_LARGEST_SMALL_FILE >> 20} MiB, too large for what it is"
        )
    return text
