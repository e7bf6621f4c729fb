"""Fits the size predictor to recorded crawls, and judges it on sites that it was not fitted to.

    uv run --group peers -m benchmarks.fitting.sizes

It prints the weights for placement/sizes.py, and the errors of five-fold cross-validation by site.
"""

import json
import statistics
from collections import defaultdict
from copy import copy
from typing import NamedTuple

import numpy as np

from benchmarks.common.harness import print_table
from benchmarks.fitting.record_sites import RECORDINGS
from gossamer.placement import sizes
from gossamer.placement.sizes import Growth

SHARES = (0.05, 0.1, 0.25, 0.5)
CLASSES = ("small", "medium", "large")
FOLDS = 5
SHRINKAGE = 0.03  # of each class's weights towards those of all classes


class PointInTime(NamedTuple):
    growth: Growth
    known: int
    waiting: int
    size: int


def replay(found: list[int]) -> list[PointInTime]:
    growth, known, moments = Growth(), 1, []
    for fetched, new in enumerate(found, 1):
        growth.observe(new)
        known += new
        moments.append(
            PointInTime(
                copy(growth),
                known,
                known - fetched,
                1 + sum(found) if fetched == 1 else moments[0].size,
            )
        )
    return moments


def at(moments: list[PointInTime], share: float) -> PointInTime:
    return moments[max(round(share * len(moments)), 1) - 1]


def fit(sites: list[list[PointInTime]]) -> list[list[float]]:
    """Minimises the mean relative error by gradient descent."""
    samples = [
        m
        for site in sites
        for share in np.geomspace(0.01, 0.9, 30)
        if (m := at(site, share)).waiting > 0
    ]
    x = np.array([sizes.features(*m[:3]) for m in samples])
    known, waiting, size = (np.array([m[n] for m in samples], float) for n in (1, 2, 3))
    classes = np.array([sizes.size_class(m.known) for m in samples])
    weights = np.zeros((len(CLASSES), x.shape[1]))
    speed = np.zeros_like(weights)
    for _ in range(3000):
        unseen = waiting * np.exp(np.minimum((x * weights[classes]).sum(1), 4))
        slope = np.tanh(20 * np.log((known + unseen) / size)) * unseen / size
        pulls = np.eye(len(CLASSES))[classes].T @ (slope[:, None] * x) / len(samples)
        speed = 0.95 * speed + pulls + SHRINKAGE * (weights - weights.mean(0))
        weights -= 0.1 * speed
    return weights.round(3).tolist()


def main() -> None:
    sites = [replay(found) for found in json.loads(RECORDINGS.read_text()).values()]
    errors = defaultdict(list)
    for fold in range(FOLDS):
        weights = fit([site for n, site in enumerate(sites) if n % FOLDS != fold])
        for site in sites[fold::FOLDS]:
            for share in SHARES:
                growth, known, waiting, size = at(site, share)
                guess = known + sizes.unseen(growth, known, waiting, weights)
                for group in (CLASSES[sizes.size_class(size)], "all"):
                    errors[group, share].append(
                        (abs(guess - size) / size, abs(known - size) / size)
                    )

    def means(group: str, share: float) -> list[float]:
        return [100 * statistics.mean(column) for column in zip(*errors[group, share], strict=True)]

    print_table(
        [
            "Mean error: ours / discovered so far",
            "sites",
            *(f"after {share:.0%}" for share in SHARES),
        ],
        [
            (
                group,
                len(errors[group, 0.5]),
                *("{:.1f}% / {:.1f}%".format(*means(group, share)) for share in SHARES),
            )
            for group in (*CLASSES, "all")
        ],
    )
    print(
        "Ours is the closer in",
        sum(a < b - 0.01 for s in SHARES for a, b in errors["all", s]),
        "cases, and the farther in",
        sum(a > b + 0.01 for s in SHARES for a, b in errors["all", s]),
    )
    print("WEIGHTS =", tuple(map(tuple, fit(sites))))


if __name__ == "__main__":
    main()
