"""What one exchange brought."""

import msgspec

from gossamer.fetch.body import Body
from gossamer.fetch.head import Head
from gossamer.fetch.reader import Truncation


class Response(msgspec.Struct, gc=False):
    head: Head
    body: Body  # without chunk framing, and still in its content coding
    truncation: Truncation | None
    address: str  # empty behind a proxy
    time: float  # when the request went out
    duration: float
    connect: float | None = None  # the time that a new connection took
