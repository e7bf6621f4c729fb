"""How far a worker has come with the stored pages of one site that must be reparsed."""

from collections.abc import Collection

_FIRST_KEY = -(1 << 63)


class ReparseCursor:
    """Walks through a site's URLs that have the flag REPARSE in the table, in order of their keys.

    A URL that is flagged in memory is found by a new walk, once the flag has been committed.
    """

    __slots__ = ("_uncommitted", "after", "awaiting_hooks", "has_more", "loaded")

    def __init__(self, *, has_more: bool) -> None:
        self.after, self.has_more = _FIRST_KEY, has_more
        self.loaded = 0  # URLs that have been read from the table, and are not done yet
        # Pages that are flagged only until the hooks have seen their links.
        self.awaiting_hooks: set[int] = set()
        self._uncommitted: set[int] = set()

    @property
    def has_work(self) -> bool:
        return bool(self.has_more or self.loaded or self._uncommitted)

    def note_flagged(self, key: int) -> None:
        self._uncommitted.add(key)
        self.awaiting_hooks.discard(key)

    def is_committed(self, key: int) -> bool:
        return key not in self._uncommitted

    def note_commit(self, unsaved: Collection[int]) -> None:
        """`unsaved` holds the keys of the URLs that have changed again since the commit began."""
        if self._uncommitted:
            self._uncommitted = {key for key in self._uncommitted if key in unsaved}
            self.after, self.has_more = _FIRST_KEY, True
