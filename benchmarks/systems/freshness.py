"""A simulation: how fresh each revisit policy keeps pages, at the same number of fetches.

    uv run -m benchmarks.systems.freshness

Pages change at random, with mean times spread evenly in their logarithm from 10 minutes to 6
months. A virtual clock lets one fetch out at fixed steps, for the page that is most overdue.
Freshness is the share of time that a copy matches its page, over the second half of a year.
"""

import random
from heapq import heappop, heappush

from benchmarks.common.harness import print_table
from gossamer.frontier.recrawl.policy import RecrawlPolicy, learn
from gossamer.model.urls import Version

PAGES, DAY = 500, 86400.0
YEAR, SHORTEST, LONGEST = 365 * DAY, 600.0, 60 * DAY


class Ours:
    def __init__(self) -> None:
        self.policy, self.versions = (
            RecrawlPolicy(SHORTEST, LONGEST),
            [Version() for _ in range(PAGES)],
        )

    def interval(self, page: int, elapsed: float, late: float, changed: bool) -> float:
        if elapsed:
            self.policy.note_visit(late, elapsed - late, PAGES)
            learn(self.versions[page], elapsed, changed)
        return self.policy.interval(self.versions[page])


class Fixed:
    def interval(self, page: int, elapsed: float, late: float, changed: bool) -> float:
        return SHORTEST


class Nutch:
    def __init__(self) -> None:
        self.intervals = [DAY] * PAGES

    def interval(self, page: int, elapsed: float, late: float, changed: bool) -> float:
        wanted = self.intervals[page] * (0.8 if changed else 1.4)
        self.intervals[page] = min(max(wanted, SHORTEST), LONGEST)
        return self.intervals[page]


def simulate(policy: Ours | Fixed | Nutch, step: float) -> tuple[float, int]:
    rng = random.Random(1)
    rates = [1 / (600 * (180 * DAY / 600) ** (page / (PAGES - 1))) for page in range(PAGES)]
    queue = [(0.0, page) for page in range(PAGES)]
    fetched_at, stale_at = [0.0] * PAGES, [0.0] * PAGES
    now, fresh, fetches = 0.0, 0.0, 0
    while (now := max(now + step, queue[0][0])) < YEAR:
        due, page = heappop(queue)
        fresh += max(0.0, min(now, stale_at[page]) - max(fetched_at[page], YEAR / 2))
        elapsed = now - fetched_at[page] if fetched_at[page] else 0.0
        heappush(
            queue, (now + policy.interval(page, elapsed, now - due, stale_at[page] < now), page)
        )
        fetched_at[page], stale_at[page] = now, now + rng.expovariate(rates[page])
        fetches += 1
    fresh += sum(
        max(0.0, min(YEAR, s) - max(f, YEAR / 2)) for f, s in zip(fetched_at, stale_at, strict=True)
    )
    return fresh / PAGES / (YEAR / 2), fetches


def main() -> None:
    table = []
    for a_day in (0.2, 1, 5):
        results = [simulate(kind(), DAY / PAGES / a_day) for kind in (Ours, Fixed, Nutch)]
        table.append((a_day, *(f"{fresh:.1%} ({fetches:,})" for fresh, fetches in results)))
    print_table(["Fetches a page a day", "ours (fetches)", "fixed interval", "Nutch's rule"], table)


if __name__ == "__main__":
    main()
