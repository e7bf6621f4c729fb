"""What a worker holds in memory of one site's URLs."""

from itertools import count
from typing import Any

from gossamer.frontier.queues.site_hosts import SiteHosts
from gossamer.model.urls import Url

_cache_ids = count()


class SiteUrls:
    """The URLs of a site that are in memory, and a cache of the keys of those that are known.

    `loaded` holds every URL that is active or has uncommitted changes. For these, memory is newer
    than the table. While `seen_all` is true, a key that is not in `seen` is certainly new.
    """

    def __init__(self, hosts: SiteHosts[Any], keys: list[int] | None, crash_keys: set[int]) -> None:
        self.loaded: dict[int, Url] = {}
        self.seen = set(keys or ())
        self.seen_all = keys is not None
        self.crash_keys = crash_keys
        # No known URL is deeper than this, so a link at this depth is no shortcut to one.
        self.deepest = 0 if keys == [] else float("inf")
        self._hosts = hosts
        self.forget_hrefs()

    def forget_hrefs(self) -> None:
        """The link sorter caches the site's hrefs under this id."""
        self.cache_id = next(_cache_ids)

    def load(self, url: Url) -> None:
        if url.key not in self.loaded:
            self.loaded[url.key] = url
            self._hosts.of(url).queue.loaded_urls += 1

    def unload(self, url: Url) -> None:
        if self.loaded.get(url.key) is url:
            del self.loaded[url.key]
            self._hosts.of(url).queue.loaded_urls -= 1

    def drop_seen_cache(self) -> None:
        self.seen, self.seen_all = set(), False

    def clear(self) -> None:
        self.loaded, self.seen = {}, set()
