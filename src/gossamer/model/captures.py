"""The record of one fetch, and an entry of the change feed."""

from enum import IntEnum
from typing import NamedTuple


def stamp_of(time: float) -> int:
    """A time in microseconds, as in a WARC record. It tells the captures of one URL apart."""
    return round(time * 1e6)


class Effect(IntEnum):
    """What a response does to the page that is stored for its URL."""

    NONE = 0  # a passing error, a cut body or a bot check leaves it as it is
    PAGE = 1  # it holds a page, or confirms the stored one
    GONE = 2


class Change(NamedTuple):
    """An entry of the change feed."""

    site: int
    key: int
    url: str
    change: str  # new, changed or gone
    time: float
    # If robots.txt has taken the page away, no capture says so. Then this is the stamp of its body.
    forbidden: int | None = None


class Capture(NamedTuple):
    """One response, and where its WARC record is."""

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
    original: int | None  # for a revisit, the stamp of the capture that holds the body
    segment: int
    start: int
    length: int
    request: int  # the length of the request's record, which comes just before
    stamp: int
    effect: int
    dom: int = 0  # the length of the rendered page's record, which comes just after
    unrendered: int = 0  # 1 if its rendering failed, and an earlier rendered version stays current

    @property
    def is_success(self) -> bool:
        """Whether it is a 2xx response, or confirms one that is stored."""
        return self.status < 300 or bool(self.original)
