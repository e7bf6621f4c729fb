"""The record of one fetch, and an entry of the change feed."""

from typing import NamedTuple


class Change(NamedTuple):
    site: int
    key: int
    url: str
    change: str  # new, changed or gone
    time: float


class Capture(NamedTuple):
    site: int
    key: int
    url: str
    kind: int
    time: float
    status: int
    mime: str
    size: int  # of the body as it was sent
    digest: bytes
    signals: int
    truncated: str | None
    location: str | None
    original: float | None  # for a revisit, the time of the capture that holds the body
    segment: int
    start: int
    length: int
    request: int  # the length of the request's record, which comes just before
