"""Finds the links that end a session, among those that were merely fetched when it ended."""

from collections import deque

from gossamer.model.urls import Url
from gossamer.web.urls.parts import origin_of, path_of

_RECENT, _MOST_FEATURES, _MOST_RULES = 16, 20_000, 100


def _features(url: str) -> frozenset[str]:
    """A URL's origin, folders, path and parameters."""
    path, _, query = path_of(url).partition("?")
    folders = (f"{path[: end + 1]}*" for end, letter in enumerate(path) if letter == "/" and end)
    pairs = (f"{path}?{pair}" for pair in query.split("&") if pair)
    return frozenset([origin_of(url), path, *folders, *pairs])


class Suspects:
    """Remembers what was fetched before each end of a session, and what a session has outlived."""

    def __init__(self) -> None:
        self._recent: deque[Url] = deque(maxlen=_RECENT)
        self._cleared: set[str] = set()
        self._seen_at_an_end: set[str] = set()
        self._rules: list[frozenset[str]] = []  # a URL with all features of one ends the session

    def note_fetch(self, url: Url) -> None:
        self._recent.append(url)

    @property
    def recent(self) -> list[Url]:
        return list(self._recent)

    def clear(self, urls: list[Url]) -> None:
        """The session has outlived these."""
        if len(self._cleared) > _MOST_FEATURES:
            self._cleared = set(list(self._cleared)[::2])
        for url in urls:
            self._cleared |= _features(url.url)
        keys = {url.key for url in urls}
        self._recent = deque((url for url in self._recent if url.key not in keys), _RECENT)

    def note_end(self) -> list[Url]:
        """Returns the recent URLs that are like one from before an earlier end."""
        features = [(url, _features(url.url) - self._cleared) for url in self._recent]
        repeated = [url for url, own in features if own & self._seen_at_an_end]
        if len(self._seen_at_an_end) > _MOST_FEATURES:
            self._seen_at_an_end.clear()
        self._seen_at_an_end.update(*(own for _, own in features))
        self._recent.clear()
        return repeated

    def add_logout(self, url: str) -> None:
        """Two such links make a rule of what they share, unless harmless ones share it too."""
        own = _features(url)
        for index, rule in enumerate(self._rules):
            if (rule & own) - self._cleared - {origin_of(url)}:
                self._rules[index] = rule & own
                return
        self._rules = [*self._rules[-_MOST_RULES:], own]

    def ends_session(self, url: str) -> bool:
        return bool(self._rules) and any(map(_features(url).issuperset, self._rules))
