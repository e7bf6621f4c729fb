"""A spot on a site's pages at which two versions differ."""

from enum import Enum, auto
from typing import NamedTuple


class Look(Enum):
    """What a value looks like. That proves nothing, but says how much evidence to seek."""

    PLAIN = auto()
    TOKEN = auto()
    TIME = auto()
    DURATION = auto()


class Spot(NamedTuple):
    """Its key is the same on all pages that are made from one template."""

    key: int
    look: Look
