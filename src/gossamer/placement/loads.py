"""What placement knows of workers and sites, and the load coefficient (after Fu)."""

from typing import NamedTuple

import msgspec

HORIZON = 600.0  # work counts as far as a site's pacing lets it be done within this time
USUAL_RESPONSE = 0.2
_LONGEST_HEAD_START = 10.0
REPORTED_SITES = 128  # a worker's largest sites; so a round costs the same with any number of sites


class Load(msgspec.Struct):
    """A worker's sites and means. All are measured, and smoothed with their history."""

    connections: int = 256
    sites: int = 0
    pages: float = 0.0  # within the horizon
    work: float = 0.0  # the seconds for which those pages will hold a connection
    longest: float = 0.0  # the time that its longest site needs
    page_seconds: float = 0.001  # of its one core
    cpu: float = 0.0  # these two are shares
    memory: float = 0.0
    lag: float = 0.0  # of its event loop

    @property
    def slowdown(self) -> float:
        """1 for a worker at ease."""
        return (
            1
            + 5 * max(self.cpu - 0.9, 0)
            + 10 * max(self.memory - 0.8, 0)
            + 4 * max(self.lag - 0.05, 0)
        )

    def seconds_for(self, pages: float, work: float) -> float:
        return max(work / self.connections, pages * self.page_seconds) * self.slowdown

    @property
    def coefficient(self) -> float:
        """How long its predicted work will keep it busy."""
        return self.seconds_for(self.pages, self.work)


class SiteLoad(msgspec.Struct, array_like=True, gc=False):
    """A site that its worker could give up."""

    site: int
    pages: float  # within the horizon
    response: float
    seconds_left: float  # under its pacing, given all the connections that it can use
    held_for: float = 1e9
    address: int = 0  # a hash
    linked_sites: tuple[int, ...] = ()  # the sites that it links to most
    latency: dict[str, float] = {}  # response and connect time, by region
    pin: str | None = None
    hint: str | None = None


class WorkerLoad(NamedTuple):
    lease: int
    region: str
    load: Load
    site_loads: list[SiteLoad]


class FreeSite(NamedTuple):
    site: int
    pages: int
    region: str | None
    found_by: int | None


class Move(NamedTuple):
    site: int
    source: int
    target: int
    reason: str


def head_start_for_size(site_load: SiteLoad, load: Load) -> float:
    """When connections are scarce, the longest site goes first, or it would end alone.

    Sites that cannot end within the horizon get none, so an open-ended crawl stays broad.
    """
    is_critical = load.coefficient / 20 < site_load.seconds_left < HORIZON
    return _LONGEST_HEAD_START * site_load.seconds_left / load.longest if is_critical else 0.0


def head_start_for_priority(priority: float) -> float:
    """What the user prefers goes before any head start."""
    return _LONGEST_HEAD_START + priority if priority > 1 else 0.0
