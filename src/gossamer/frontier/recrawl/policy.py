"""When to fetch a page again.

While a site's revisits are on time, a page's interval is the geometric mean of --revisit-min and the
time between its changes. When they run late, each page gets the interval at which a fetch gains a
set amount of freshness, so a page that changes too fast to be kept fresh gives way to others.
"""

from math import exp, log, sqrt

from gossamer.model.urls import Version

_REMEMBERED_CHANGES = 30.0
_TOLERATED_LATENESS = 0.1


def learn(version: Version, elapsed: float, changed: bool) -> None:
    version.checks += 1
    version.changes += changed
    version.observed_seconds += max(elapsed, 0.001)
    if version.changes > _REMEMBERED_CHANGES:
        version.checks *= 0.9
        version.changes *= 0.9
        version.observed_seconds *= 0.9


def change_rate(version: Version, age: float) -> float:
    """Estimates changes a second. `age` is how long the page says that it has been unchanged, or 0.

    A visit sees at most one change, so the rate comes from the share of visits that saw none.
    """
    if not version.changes:
        return 0.5 / max(version.observed_seconds, age, 0.001)
    unchanged = (version.checks - version.changes + 0.5) / (version.checks + 1)
    return -log(unchanged) * version.checks / version.observed_seconds


class RecrawlPolicy:
    """Times the revisits of one site's pages.

    `price` is how many seconds of freshness a fetch must gain to be worth making. It is 0 while the
    site has fetches to spare, and rises for as long as its revisits run late.
    """

    def __init__(self, shortest: float, longest: float, price: float = 0.0) -> None:
        self._shortest, self._longest = shortest, longest
        self.price = price

    def interval(self, version: Version, age: float = 0.0) -> float:
        rate = change_rate(version, age)
        interval = sqrt(self._shortest / rate)
        if (cost := rate * self.price) >= 1:
            # The page changes too fast to be kept fresh, so it gives way to others. A few visits
            # are weak evidence of that, so the wait grows with the changes that were seen.
            interval = max(interval, self.price * (1 + version.changes) ** 2)
        elif cost:
            interval = max(interval, _changes_per_visit(cost) / rate)
        return min(max(interval, self._shortest), self._longest)

    def note_visit(self, late: float, interval: float, pages: int) -> None:
        """Adjusts the price. One visit to each of the site's pages moves it by a quarter at most."""
        pressure = min(late / max(interval, self._shortest) / _TOLERATED_LATENESS - 1, 1.0)
        floor = self._shortest / 2
        price = (self.price + floor) * exp(0.25 * pressure / max(pages, 1)) - floor
        self.price = min(max(price, 0.0), self._longest)


def _changes_per_visit(cost: float) -> float:
    """Solves 1 - (1 + x) exp(-x) = cost: the point at which one more fetch gains exactly its price."""
    x = sqrt(2 * cost)
    for _ in range(6):
        x -= (x - log(1 + x) + log(1 - cost)) * (1 + x) / x
    return x
