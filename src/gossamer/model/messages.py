"""What a worker can send to the worker of another site. The user's commands travel the same way.

A link is stored as an array, and any other message as a map with its tag, so a tag never changes.
"""

import msgspec

from gossamer.model.urls import Link


class ScoreIncrement(msgspec.Struct, tag="score", gc=False):
    """More link score for a URL that was sent before."""

    key: int
    amount: float


class LoopNotice(msgspec.Struct, tag="loop", gc=False):
    """Says that a URL's stored redirect is part of a loop."""

    url: str
    key: int


Notice = ScoreIncrement | LoopNotice  # it is about a known URL, and never adds one
Message = Link | Notice
