"""What one exchange brought."""

from enum import StrEnum
from typing import NamedTuple

import msgspec

from gossamer.fetch.body import Body
from gossamer.fetch.head import Head


class TruncationKind(StrEnum):
    """Why a body is incomplete, in the words of WARC-Truncated."""

    LENGTH = "length"
    TIME = "time"
    DISCONNECT = "disconnect"


class Truncation(NamedTuple):
    cut: TruncationKind
    detail: str


class Response(msgspec.Struct, gc=False):
    head: Head
    body: Body  # without chunk framing, and still in its content coding
    truncation: Truncation | None
    address: str  # empty behind a proxy
    time: float  # when the request went out
    duration: float
    connect: float | None = None  # the time that a new connection took
