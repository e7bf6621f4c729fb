"""A worker's part of a split site: which URLs are its own, and what it shares with the other parts."""

from collections.abc import Iterator, Mapping

from gossamer.frontier.stored import SavedState
from gossamer.model.messages import LoopNotice
from gossamer.model.partitions import Partition, host_group, partition_name
from gossamer.model.urls import Link
from gossamer.web.urls.parts import hostname_of

_KEPT_SITE_LINKS = 1000


class HeldPartition:
    """One leased partition. While `is_merging`, it starts no request."""

    def __init__(self, site: str, stored: Partition, saved: SavedState, site_pages: int) -> None:
        self.split, self.number = stored
        self.is_merging = self.split.is_merging
        self.ends_split = False  # all others have been released, so the site becomes whole
        # Only partition 0 writes the links between sites, so the others leave theirs for it.
        self.site_links = dict.fromkeys(saved.site_links)
        self._site = site
        self._pages_of_others = site_pages - saved.pages_in_partition
        self._states_seen: dict[int, SavedState] = {}

    @property
    def max_pages(self) -> int | None:
        """The count of the site's pages, as this worker sees it, at which its share is used up."""
        each = self.split.pages_each
        return None if each is None else self._pages_of_others + each

    def own_pages(self, site_pages: int) -> int:
        return site_pages - self._pages_of_others

    def owner_of_host(self, url: str) -> int | None:
        """Takes a URL or an origin. None if the host's URLs are spread over all partitions."""
        return self.split.owner_of_host(host_group(hostname_of(url)))

    def other_owner(self, link: Link | LoopNotice) -> str | None:
        """The name of the partition that the link's URL belongs to, unless that is this one."""
        if (owner := self.owner_of_host(link.url)) is None:
            owner = self.split.owner_of_key(link.key)
        return None if owner == self.number else partition_name(self._site, owner)

    def note_site_link(self, target: int) -> None:
        self.site_links[target] = None
        if len(self.site_links) > _KEPT_SITE_LINKS:
            del self.site_links[next(iter(self.site_links))]

    def take_news(
        self, states: Mapping[int, SavedState]
    ) -> Iterator[tuple[SavedState, SavedState]]:
        """Yields the old and the new state of each other partition that has changed."""
        for number, state in states.items():
            before = self._states_seen.get(number) or SavedState()
            if number != self.number and state != before:
                self._states_seen[number] = state
                yield before, state
