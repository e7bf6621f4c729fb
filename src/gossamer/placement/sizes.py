"""How many URLs a site will turn out to have, from its growth ratio (after Fu; the formulas are ours)."""

from bisect import bisect
from collections.abc import Sequence
from math import exp, log

import msgspec

CLASS_BOUNDS = (100, 1000)  # URLs known: small, medium and large sites
# For each class, the weights of `features`. benchmarks/fitting/sizes.py fits them.
WEIGHTS: Sequence[Sequence[float]] = (
    (0.853, -0.424, 1.463, 2.967),
    (0.785, -0.404, 1.563, 2.961),
    (0.577, -0.239, 1.468, 2.984),
)
_MOST_PER_WAITING = 50.0


class Growth(msgspec.Struct, array_like=True, gc=False):
    """Tracks how fast a site's fetches find new URLs, to predict the site's size."""

    ratio: float = 0.0  # new URLs for each of the latest fetches
    productive: float = 0.0  # the share of those fetches that found any
    fetches: int = 0
    listed: int = 0  # URLs that came from sitemaps, which say nothing of growth

    def observe(self, found: int) -> None:
        """Records one fetch. The moving averages cover about the last quarter of the fetches."""
        self.fetches += 1
        weight = 4 / (self.fetches + 3)
        self.ratio += weight * (found - self.ratio)
        self.productive += weight * ((found > 0) - self.productive)


def size_class(known: int) -> int:
    return bisect(CLASS_BOUNDS, known)


def features(growth: Growth, known: int, waiting: int) -> tuple[float, ...]:
    return 1.0, log(growth.ratio + 0.002), log(growth.productive + 0.01), log(waiting / known)


def unseen(
    growth: Growth, known: int, waiting: int, weights: Sequence[Sequence[float]] = WEIGHTS
) -> float:
    """Predicts how many URLs are still to be found, as a multiple of the waiting ones."""
    if not growth.fetches or not 0 < waiting <= known:
        return 0.0
    own = weights[size_class(known)]
    exponent = sum(w * x for w, x in zip(own, features(growth, known, waiting), strict=True))
    # Sitemaps are taken to be complete, so the URLs that they listed predict no more.
    unlisted = max(1 - growth.listed / known, 0.0)
    return waiting * unlisted * min(exp(exponent), _MOST_PER_WAITING)
