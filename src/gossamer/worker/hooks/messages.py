"""What the hooks' process tells its worker, and how it is framed."""

import pickle
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

_LENGTH = struct.Struct("Q")


class Started(NamedTuple):
    """A hook is about to be called, so it is the one to blame if nothing follows."""

    label: str


class Failed(NamedTuple):
    """The hook that was started last has raised an exception."""

    summary: str
    trace: str


class Answer(NamedTuple):
    """The result of the oldest call that had none yet."""

    value: Any


class Unloadable(NamedTuple):
    """A plugin could not be loaded."""

    error: str


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return _LENGTH.pack(len(data)) + data


def take_messages(received: bytearray) -> Iterator[Any]:
    """Removes each whole message from the start of `received`."""
    while len(received) >= _LENGTH.size:
        if len(received) < (end := _LENGTH.size + _LENGTH.unpack_from(received)[0]):
            return
        message = pickle.loads(received[_LENGTH.size : end])
        del received[:end]
        yield message
