"""When sites that have used up their share of a crawl of the whole web may go on."""

from gossamer.settings import Settings
from gossamer.table.cluster.polling import PollResult

_WINDOW_SECONDS = 5.0
_FEWEST_CAPTURES = 5


class Rationing:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._since, self._captures = 0.0, 0

    def should_raise(self, news: PollResult, in_flight: int, now: float) -> bool:
        """With a limit, pages are scarce and must go to the best sites. With none, only time is."""
        if not news.deferred:
            return False
        if not (self._settings.max_pages or self._settings.max_bytes):
            return not news.free and in_flight < self._settings.connections / 2
        if news.counters.captures - self._captures >= _FEWEST_CAPTURES or not self._since:
            self._since, self._captures = now, news.counters.captures
        is_stalled = now - self._since > _WINDOW_SECONDS
        if is_stalled:
            self._since = now
        return is_stalled or not (news.free or any(news.busy.values()))
