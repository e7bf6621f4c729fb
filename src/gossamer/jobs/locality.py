"""Where a map task runs (after Chen): by a copy of its segment, else in that rack, else anywhere."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple


class Distance(IntEnum):
    NODE = 0
    RACK = 1
    FAR = 2


class SegmentCopies(NamedTuple):
    nodes: set[str]  # that have a copy
    rack: str  # empty if it is not known


def nearest_pair(
    waiting: Sequence[SegmentCopies], free: Mapping[str, str]
) -> tuple[int, str, Distance]:
    """A task's index, and its node. `free` gives the rack of each node that has room."""
    for index, where in enumerate(waiting):
        if nodes := where.nodes & free.keys():
            return index, min(nodes), Distance.NODE
    in_rack = {rack: node for node, rack in free.items() if rack}
    for index, where in enumerate(waiting):
        if where.rack in in_rack:
            return index, in_rack[where.rack], Distance.RACK
    return 0, next(iter(free)), Distance.FAR
