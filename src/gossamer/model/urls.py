"""What the crawl knows of a link, a URL and a capture.

Link and Version are stored as arrays, so a new field goes last and needs a default.
"""

from enum import IntEnum
from typing import NamedTuple

import msgspec

from gossamer.model.reasons import Reason, Verdict


class Kind(IntEnum):
    PAGE = 0
    ASSET = 1
    SITEMAP = 2
    ROBOTS = 3


class State(IntEnum):
    WAITING = 0
    FETCHED = 1
    FAILED = 2
    REFUSED = 3


class Flag:
    """Bits that say how a URL was found. Plain integers, as an IntFlag is 20 times slower."""

    SEED = 1  # a seed, or where one redirects
    TRUSTED = 2  # the user plainly meant this host, so it may have a private address
    IN_SITEMAP = 4  # in a sitemap
    REDIRECT = 8
    FROM_DUPLICATE = 16  # only barren pages link to it
    COUNTED = 32  # it counts as a page against the limits
    ANY_SCOPE = 64  # listed by a sitemap that was a seed of a crawl which follows no links
    SCHEME_GUESSED = 128  # a bare host name, tried with HTTPS first
    NOFOLLOW = 256  # on a page that says nofollow
    FOCUSED = 512  # its anchor or its URL matches --focus
    SCORE_ONLY = 1024  # not a link, but more cash for a URL that was linked before
    # Such a link can change a URL that is already known.
    UPDATES_KNOWN = SEED | IN_SITEMAP | REDIRECT


class Link(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    url: str
    key: int
    kind: Kind = Kind.PAGE
    flags: int = 0
    depth: int = 0
    parent_site: int | None = None
    parent: int | None = None  # the key of the page that linked here first
    link_score: float = 0.0  # importance handed on by the pages that link here
    weight: float = 1.0  # what the link itself promises
    hops: int = 0  # redirects, or nested sitemaps, in a row
    modified: float | None = None  # a sitemap's lastmod


class Version(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What the last answer was like, and the last good one."""

    checked: float = 0.0
    asked: int = 0  # a hash of the URL and the cookies that led to a redirect
    stored_at: float = 0.0  # the time of the capture that has the body; 0 if there is no page
    digest: bytes = b""
    fingerprint: int | None = None
    etag: str = ""
    last_modified: str = ""
    checks: float = 0.0  # these three are the history that revisits are timed by
    changes: float = 0.0
    watched: float = 0.0


class Url(Link, gc=False):
    state: State = State.WAITING
    attempts: int = 0
    due: float | None = None
    status: int | None = None
    reason: Reason | None = None
    detail: str | None = None
    version: Version | None = None
    # These are not stored.
    bar: float = float("inf")  # the cash at which it moves up in its queue
    queued: float | None = None  # the score of its current entry in its host's queue
    active: bool = False  # queued, in flight or waiting for a retry
    origin: str = ""  # its host's own string, which is hashed already
    vetted: bool = False  # by this worker's rules and plugins

    @classmethod
    def of(cls, link: Link) -> "Url":
        return cls(*msgspec.structs.astuple(link))


class Refusal(NamedTuple):
    site: int
    link: Link
    verdict: Verdict
