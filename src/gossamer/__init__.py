"""Gossamer, a web crawler. What this module exports is public; every submodule is internal."""

from gossamer.version import VERSION as __version__

__all__ = ["__version__"]
