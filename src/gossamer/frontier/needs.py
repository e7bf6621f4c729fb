"""What the frontier needs from the table. It does no I/O, so the worker's loader serves these."""

from collections import defaultdict
from itertools import islice
from typing import Any, TypeVar

import msgspec

from gossamer.frontier.site import Host, Site


class Need(msgspec.Struct, frozen=True):
    """Something that must be read from the table for a site."""

    site: Site


class Refill(Need, frozen=True):
    """The best waiting URLs of a host whose queue runs low."""

    host: Host


class LinksToMerge(Need, frozen=True):
    """The deferred links that are due to be merged."""


class PagesToReparse(Need, frozen=True):
    """The stored pages that are flagged for a reparse."""


class SkippedUrls(Need, frozen=True):
    """The URLs that --lean skipped by a rule which has been undone since."""


class UnrenderedPages(Need, frozen=True):
    """The pages that --render auto did not render, though their pattern turns out to need it."""


N = TypeVar("N", bound=Need)


class Needs:
    """A queue that holds each need once, until the loader has met it."""

    def __init__(self) -> None:
        self._by_kind: defaultdict[type[Need], dict[Any, None]] = defaultdict(dict)

    def __contains__(self, need: Need) -> bool:
        return need in self._by_kind[type(need)]

    def add(self, need: Need) -> None:
        self._by_kind[type(need)][need] = None

    def discard(self, need: Need) -> None:
        self._by_kind[type(need)].pop(need, None)

    def kinds(self) -> list[type[Need]]:
        return [kind for kind, needs in self._by_kind.items() if needs]

    def oldest(self, kind: type[N], number: int) -> list[N]:
        return list(islice(self._by_kind[kind], number))

    def forget(self, site: Site) -> None:
        for host in site.hosts:
            self.discard(Refill(site, host))
        for kind in self._by_kind.keys() - {Refill}:
            self.discard(kind(site))
