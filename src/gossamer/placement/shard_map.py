"""Which shard of the table holds which sites.

Site ids are hashes, so a range of ids mixes all regions. A group is therefore a range of ids within
one region. The groups without a region hold every site that has not been given one.
"""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property

import msgspec
from msgspec.structs import replace

FIRST_SHARD = 1
MOST_SHARDS = 256  # and the step between a shard's ids, so that no two shards draw the same
LOWEST_SITE, HIGHEST_SITE = -(1 << 63), (1 << 63) - 1


class Shard(msgspec.Struct, frozen=True):
    """One PostgreSQL database of a crawl."""

    number: int
    url: str = ""  # without a password; empty for the first shard, which the user names
    region: str = ""


class Group(msgspec.Struct, frozen=True):
    """Sites that share a shard: those of one region whose ids lie in one range."""

    number: int
    shard: int
    low: int = LOWEST_SITE
    high: int = HIGHEST_SITE
    region: str = ""
    pinned: bool = False  # the user has moved it, so balancing leaves it alone


class GroupMove(msgspec.Struct, frozen=True):
    """Rows on their way between two shards: a whole group, or some sites that join a group."""

    number: int  # the version of the map that began it
    group: int
    source: int
    target: int
    joining: frozenset[int] = frozenset()


class ShardMap(msgspec.Struct, frozen=True, dict=True):
    """The shards and groups of a crawl, and the one move that may be under way."""

    version: int = 0  # 0 until a second shard is added
    shards: tuple[Shard, ...] = (Shard(FIRST_SHARD),)
    groups: tuple[Group, ...] = (Group(1, FIRST_SHARD),)
    move: GroupMove | None = None
    last_finished_move: int = 0
    last_group: int = 1

    @property
    def regions(self) -> set[str]:
        return {shard.region for shard in self.shards} - {""}

    @cached_property
    def _ranges(self) -> dict[str, tuple[list[int], list[Group]]]:
        by_region = defaultdict(list)
        for group in sorted(self.groups, key=lambda group: group.low):
            by_region[group.region].append(group)
        return {name: ([g.low for g in groups], groups) for name, groups in by_region.items()}

    def group_of(self, site: int, region: str = "") -> Group:
        lows, groups = self._ranges.get(region) or self._ranges[""]
        return groups[bisect_right(lows, site) - 1]

    def region_of(self, shard: int) -> str:
        return next((one.region for one in self.shards if one.number == shard), "")

    def numbered(self, number: int) -> Group | None:
        return next((group for group in self.groups if group.number == number), None)

    def is_moving(self, site: int, group: Group) -> bool:
        if not (move := self.move):
            return False
        return site in move.joining if move.joining else group.number == move.group

    def with_shard(self, shard: Shard) -> "ShardMap":
        """Adds or replaces a shard. A region's first shard gets a group for the region's sites."""
        shards = {old.number: old for old in self.shards} | {shard.number: shard}
        groups, last = [replace(group, pinned=False) for group in self.groups], self.last_group
        if shard.region not in self._ranges:
            groups.append(Group(last := last + 1, shard.number, region=shard.region))
        return replace(self, shards=tuple(shards.values()), groups=tuple(groups), last_group=last)

    def split(self, group: Group, low: int, high: int) -> tuple["ShardMap", Group]:
        """Makes a part of a group's range a group of its own, and returns that too."""
        if (low, high) == (group.low, group.high):
            return self, group
        rests = [(a, b) for a, b in ((group.low, low - 1), (high + 1, group.high)) if a <= b]
        numbers = (group.number, self.last_group + 2)
        part = replace(group, number=self.last_group + 1, low=low, high=high)
        groups = [
            *(other for other in self.groups if other != group),
            *(
                replace(group, number=n, low=a, high=b)
                for n, (a, b) in zip(numbers, rests, strict=False)
            ),
            part,
        ]
        return replace(self, groups=tuple(groups), last_group=self.last_group + len(rests)), part

    def with_group(self, changed: Group) -> "ShardMap":
        groups = (changed if group.number == changed.number else group for group in self.groups)
        return replace(self, groups=tuple(groups))

    def after_move(self) -> "ShardMap":
        """Ends the move, and merges the neighbouring groups that now share a shard."""
        moved = self.move and self.numbered(self.move.group)
        assert self.move and moved
        merged: list[Group] = []
        groups = self.with_group(replace(moved, shard=self.move.target)).groups
        for group in sorted(groups, key=lambda group: (group.region, group.low)):
            before = merged[-1] if merged else None
            is_alike = before and (before.region, before.shard) == (group.region, group.shard)
            if before and is_alike and not (before.pinned or group.pinned):
                merged[-1] = replace(
                    before, high=group.high, number=min(before.number, group.number)
                )
            else:
                merged.append(group)
        return replace(self, groups=tuple(merged), move=None, last_finished_move=self.move.number)
