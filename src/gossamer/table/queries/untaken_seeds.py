"""The seeds that are still in an inbox. No counter includes them until a worker takes them in."""

from collections.abc import Sequence
from typing import NamedTuple

from gossamer.table.db.database import Database

# Scalar subqueries keep PostgreSQL to one index look-up for each seed.
UNTAKEN = (
    "(SELECT 1 FROM inbox WHERE site = seeds.site LIMIT 1) IS NOT NULL"
    " AND (SELECT 1 FROM urls WHERE site = seeds.site AND key = seeds.key) IS NULL"
)


class SeedCounts(NamedTuple):
    """How many seeds the workers have taken in, and how many they have not."""

    taken: int = 0
    untaken: int = 0


def count(db: Database) -> SeedCounts:
    """Reads every seed, unless all inboxes are empty. Then both counts are 0."""
    if not db.everywhere("SELECT 1 FROM inbox LIMIT 1"):
        return SeedCounts()
    rows = db.everywhere(f"SELECT count(*), count(CASE WHEN {UNTAKEN} THEN 1 END) FROM seeds")
    total, untaken = map(sum, zip(*rows, strict=True))
    return SeedCounts(taken=total - untaken, untaken=untaken)


def by_site(db: Database, sites: Sequence[int]) -> dict[int, int]:
    sql = (
        "SELECT id, CASE WHEN EXISTS (SELECT 1 FROM inbox WHERE site = sites.id)"
        f" THEN (SELECT count(*) FROM seeds WHERE site = sites.id AND {UNTAKEN}) ELSE 0 END"
        " FROM sites WHERE id IN"
    )
    return dict(db.among_everywhere(sql, sites))
