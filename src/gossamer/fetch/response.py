"""A response, independent of the protocol that carried it."""

from enum import StrEnum
from typing import NamedTuple

import msgspec

from gossamer.fetch.body import Body
from gossamer.fetch.head import Head
from gossamer.model.rendering import RenderChoice, Rendering


class TruncationKind(StrEnum):
    """Why a body is incomplete, in the words of WARC-Truncated."""

    LENGTH = "length"
    TIME = "time"
    DISCONNECT = "disconnect"


class Truncation(NamedTuple):
    """Says that a body is incomplete, and why."""

    cut: TruncationKind
    detail: str
    may_pass: bool = False  # the connection broke or stalled, so another attempt could work


class Response(msgspec.Struct, gc=False):
    """The result of one request."""

    head: Head
    body: Body  # without chunk framing, and still in its content coding
    truncation: Truncation | None
    address: str  # empty behind a proxy
    time: float  # when the request went out
    duration: float
    connect: float | None = None  # the time that a new connection took
    request: bytes = b""  # in HTTP/1.1 form, with any credentials but those of a proxy
    protocol: str = ""  # "h2" or "h2c", which the head does not show, as it is in HTTP/1.1 form


class Fetched(msgspec.Struct, gc=False):
    """The result of a fetch. Its URL has placeholders, and the parser hides all other secrets."""

    url: str
    response: Response
    cookies: str  # those that were sent, which may be secret
    retry_after: float | None = None  # the seconds for which it has paused its host
    rendering: Rendering | None = None  # only with a whole 2xx response
    render_choice: RenderChoice = RenderChoice.OFF
    render_detail: str = ""
    is_subresource: bool = False  # a browser asked for it, so it has no row in `urls`
