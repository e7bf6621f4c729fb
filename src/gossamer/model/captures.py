"""The record of one fetch, and an entry of the change feed."""

from typing import NamedTuple


class Change(NamedTuple):
    """An entry of the change feed."""

    site: int
    key: int
    url: str
    change: str  # new, changed or gone
    time: float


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
    original: float | None  # for a revisit, the time of the capture that holds the body
    segment: int
    start: int
    length: int
    request: int  # the length of the request's record, which comes just before
    dom: int = 0  # the length of the rendered page's record, which comes just after
    unrendered: int = 0  # 1 if its rendering failed, and an earlier rendered version stays current

    @property
    def is_success(self) -> bool:
        """Whether it is a 2xx response, or confirms one that is stored."""
        return self.status < 300 or bool(self.original)
