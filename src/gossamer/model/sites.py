"""What the table stores about a host, and what is decided for a site from outside its worker."""

from enum import StrEnum
from typing import NamedTuple

from gossamer.model.reasons import Verdict
from gossamer.settings import SiteSettings


class HostState(NamedTuple):
    """The stored part of a host: one row of the table `hosts`."""

    number: int  # stands for the origin in its URLs' rows
    origin: str
    trusted: bool = False  # the user named it, so it may have a private address
    robots: bytes | None = None
    robots_at: float = 0.0
    delay: float = 0.0
    not_before: float = 0.0  # no request is sent before this time
    parked: Verdict | None = None  # why the host is given up for this run
    answered_in_run: int = 0  # the last run in which it gave a proper answer for one of its URLs
    tdmrep: bytes | None = None  # None if it has no such file
    tdmrep_at: float = 0.0


class Hold(StrEnum):
    """How the user has stopped a site."""

    PAUSED_THIS_RUN = "awaited"  # the run waits for it to be resumed
    PAUSED = "paused"
    BLOCKED = "blocked"


class SitePolicy(NamedTuple):
    """What the user, the placement and other sites' links decide for a site."""

    overrides: SiteSettings  # set with `gossamer site set`
    hold: Hold | None
    standing: float
    seeded: bool
    next_owner: int | None = None  # the lease that the site is being moved to
