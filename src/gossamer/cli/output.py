"""Results go to stdout and messages to stderr. Crawled text never reaches a terminal raw."""

import re
import shlex
import sys
from typing import Any

import msgspec

DEFAULT_DIR = "crawl"
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Leaves line ends and tabs, and spells out every other control character."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str = "") -> None:
    print(printable(text))


def say(text: str = "") -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    text = msgspec.json.encode(value, enc_hook=str).decode()
    print(_RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def show_bytes(data: bytes) -> None:
    """Exact in a pipe or a file."""
    if sys.stdout.isatty():
        show(data.decode(errors="replace").replace("\r\n", "\n"))
    else:
        sys.stdout.buffer.write(data)


def command(folder: str, *words: str) -> str:
    """A command to suggest, safe to paste into a shell."""
    return shlex.join(["gossamer", *words, *(() if folder == DEFAULT_DIR else ("--dir", folder))])
