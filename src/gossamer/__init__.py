"""Gossamer, a web crawler. What this module exports is public; every submodule is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gossamer.errors import GossamerError, UsageError
from gossamer.version import VERSION as __version__

if TYPE_CHECKING:
    from gossamer.api.crawling import acrawl, astream, crawl, open, stream
    from gossamer.api.handle import Crawl
    from gossamer.fetch.request import Request
    from gossamer.page.extract.page import Page
    from gossamer.worker.hooks.plugins import Link

__all__ = [
    "Crawl",
    "GossamerError",
    "Link",
    "Page",
    "Request",
    "UsageError",
    "__version__",
    "acrawl",
    "astream",
    "crawl",
    "open",
    "stream",
]

_MODULES = {
    "Crawl": "api.handle",
    "Page": "page.extract.page",
    "Link": "worker.hooks.plugins",
    "Request": "fetch.request",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """On first use, so that every process that imports the package starts quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'gossamer' has no attribute {name!r}")
        return getattr(import_module(f"gossamer.{_MODULES.get(name, 'api.crawling')}"), name)


def __dir__() -> list[str]:
    return __all__
