"""What a site's noise is: the spots of its pages that differ between two fetches in a row."""

from collections.abc import Iterable, Mapping

from gossamer.model.spots import Look, Spot

_MOST_SPOTS, _MOST_STEADY = 200, 2000
# On how many pages a spot must have varied to count as noise on all. A plain number may be a price.
_PAGES_FOR_SITE = {Look.PLAIN: 3, Look.TIME: 2, Look.TOKEN: 2, Look.DURATION: 1}
_VISITS_FOR_PAGE = 2  # once may be an edit that fell between the two fetches
_STEADY_ENOUGH = 5
_FETCHES_FOR_DURATION = 5  # it has few values, so it often repeats by chance


class SiteNoise:
    """Learns from second fetches, so that later pages need none."""

    def __init__(self, saved: Mapping[int, list[int]]) -> None:
        self._varied_on = dict(saved)  # by spot, a page for each visit at which it varied
        self._steady: dict[int, int] = {}  # by spot, how many changes a second fetch has confirmed

    def saved(self) -> dict[int, list[int]]:
        return dict(self._varied_on)

    def is_noise(self, spot: Spot, page: int, *, was_still: bool = False) -> bool:
        """A page that `was_still` has sent the same bytes twice, so others' noise is not its own."""
        pages = self._varied_on.get(spot.key, [])
        if pages.count(_short(page)) >= _VISITS_FOR_PAGE:
            return True
        applies = not was_still or spot.look == Look.DURATION
        return applies and len(set(pages)) >= _PAGES_FOR_SITE[spot.look]

    def fetches_to_decide(self, spot: Spot) -> int:
        """How many more fetches must agree before a new value at this spot is believed."""
        if spot.key in self._varied_on:
            return 3
        if self._steady.get(spot.key, 0) >= _STEADY_ENOUGH:
            return 0
        return _FETCHES_FOR_DURATION if spot.look == Look.DURATION else 1

    def note_varied(self, spots: Iterable[Spot], page: int) -> None:
        for key in list({spot.key: None for spot in spots})[: _MOST_SPOTS // 2]:
            pages = self._varied_on.pop(key, [])
            if pages.count(_short(page)) < _VISITS_FOR_PAGE:
                pages = [*pages[-5:], _short(page)]
            self._varied_on[key] = pages
        while len(self._varied_on) > _MOST_SPOTS:
            del self._varied_on[min(self._varied_on, key=lambda key: len(self._varied_on[key]))]

    def note_steady(self, spots: Iterable[Spot]) -> None:
        for key in {spot.key for spot in spots}:
            self._steady[key] = self._steady.pop(key, 0) + 1
        while len(self._steady) > _MOST_STEADY:
            del self._steady[next(iter(self._steady))]


def _short(page: int) -> int:
    return page & 0xFFFFFFFF
