"""How a site that is too much for one worker is divided among several.

Partition 0 is leased through the site's own row in `sites`, and each other through a row of its
own. URLs, hosts and captures stay keyed by the site, so a split or merge rewrites none of them.
"""

from typing import NamedTuple
from zlib import crc32

import msgspec

from gossamer.settings import SiteSettings

KEY_SLOTS = 1024  # a URL's slot is the low bits of its key


class Split(msgspec.Struct, frozen=True):
    """The plan of a split site. It never changes: another plan needs a merge first.

    Hosts go by their `group`. One that is not listed goes to a partition by its hash.
    """

    count: int
    site: str = ""
    assigned: dict[str, int] = {}  # the largest hosts that one partition has whole
    spread: frozenset[str] = frozenset()  # hosts whose URLs all partitions share, by key
    pages_each: int | None = None  # a partition's share of what the site's limit has left
    overrides: SiteSettings = SiteSettings()  # those of `site set` that it was planned under
    is_merging: bool = False

    def owner_of_host(self, group: str) -> int | None:
        if group in self.spread:
            return None
        return self.assigned.get(group, crc32(group.encode()) % self.count)

    def owner_of_key(self, key: int) -> int:
        return key % KEY_SLOTS * self.count // KEY_SLOTS

    def slots_of(self, number: int) -> range:
        return range(
            -(-number * KEY_SLOTS // self.count), -(-(number + 1) * KEY_SLOTS // self.count)
        )

    def share_of(self, total: int, number: int) -> int:
        return total // self.count + (number < total % self.count)


class Partition(NamedTuple):
    """One part of a split site."""

    split: Split
    number: int


def host_group(hostname: str) -> str:
    """A name and its `www.` form share their scope, so they stay together."""
    return hostname.removeprefix("www.")


def partition_name(site: str, number: int) -> str:
    """The name of the partition's row. No site's own name has a "#"."""
    return f"{site}#{number}" if number else site


def parse_partition_name(name: str) -> tuple[str, int]:
    site, _, number = name.partition("#")
    return site, int(number or 0)
