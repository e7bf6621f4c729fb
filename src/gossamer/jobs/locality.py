"""Chooses the node for a map task (after Chen).

The best is a node with a copy of the task's segment, then one in the same rack, then any.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple


class Distance(IntEnum):
    """How far a task runs from a copy of its segment."""

    NODE = 0
    RACK = 1
    FAR = 2


class SegmentCopies(NamedTuple):
    """Where the local copies of one segment are."""

    nodes: set[str]  # that have a copy
    rack: str  # empty if it is not known


def nearest_pair(
    waiting: Sequence[SegmentCopies], free: Mapping[str, str]
) -> tuple[int, str, Distance]:
    """Returns the index of the best task to start, its node, and their distance.

    `free` gives the rack of each node that has a free slot.
    """
    for index, where in enumerate(waiting):
        if nodes := where.nodes & free.keys():
            return index, min(nodes), Distance.NODE
    in_rack = {rack: node for node, rack in free.items() if rack}
    for index, where in enumerate(waiting):
        if where.rack in in_rack:
            return index, in_rack[where.rack], Distance.RACK
    return 0, next(iter(free)), Distance.FAR
