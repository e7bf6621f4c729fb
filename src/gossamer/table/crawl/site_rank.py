"""Site ranks, and the multiplier that turns a rank into a page budget.

As in PageRank, a site divides part of its own rank among the sites that it links to. So a group of
sites that link to each other holds at most a fixed multiple of the rank that reaches it from outside.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from gossamer.table.db.database import Database

# A site passes on this share of its rank, and its targets are updated only when their part is off by
# the second factor. The product of the two must stay below 1, or ranks could grow without end.
_PASSED_ON, _SLACK = 0.6, 1.5
_MULTIPLIER_STEP = 1.5
_RECEIVE = (
    "UPDATE sites SET rank = rank + ?, linked_by = linked_by + ?, change_seq = ?, checkpoint = ?,"
    " ready = CASE WHEN needed_multiplier IS NOT NULL AND ? THEN 1 ELSE ready END WHERE id IN"
)


def add_links(
    db: Database, checkpoint: int, site_links: Collection[tuple[int, int]], active: Iterable[int]
) -> None:
    """Adds links between sites, and passes on changes in the ranks of the `active` sites."""
    known = {
        row[0]
        for row in db.among("SELECT id FROM sites WHERE id IN", list({v[1] for v in site_links}))
    }
    new = defaultdict(list)
    for site, target in site_links:
        if target in known:
            new[site].append(target)
    sql = "SELECT id, rank + seeded, links_to, rank_per_link FROM sites WHERE id IN"
    for site, own, links_to, rank_per_link in db.among(sql, list({*active, *new})):
        old = db.among(
            "SELECT target FROM site_links WHERE site = ? AND target IN", new[site], site
        )
        targets = list(set(new[site]) - {row[0] for row in old})
        if not (total := links_to + len(targets)):
            continue
        fair = _PASSED_ON * max(own, 0.0) / total
        if not (is_kept := rank_per_link / _SLACK <= fair <= rank_per_link * _SLACK):
            sql = f"{_RECEIVE} (SELECT target FROM site_links WHERE site = ?)"
            db.run(sql, fair - rank_per_link, 0, checkpoint, checkpoint, fair > rank_per_link, site)
            rank_per_link = fair
        if targets or not is_kept:
            db.insert(
                "site_links (site, target, checkpoint)",
                [(site, target, checkpoint) for target in targets],
            )
            db.among(_RECEIVE, targets, rank_per_link, 1, checkpoint, checkpoint, True)
            db.run(
                "UPDATE sites SET links_to = ?, rank_per_link = ?, checkpoint = ? WHERE id = ?",
                total,
                rank_per_link,
                checkpoint,
                site,
            )


def least_needed_multiplier(db: Database) -> float | None:
    need: float | None = db.value(
        "SELECT min(needed_multiplier) FROM sites WHERE needed_multiplier IS NOT NULL"
    )
    return need


def raise_budget_multiplier(db: Database, seen: float) -> None:
    """Does nothing if another worker has raised it since it was `seen`."""
    with db.checkpoint() as checkpoint:
        need = least_needed_multiplier(db) or 0.0
        # A worker may have stopped a site at its budget just before it learned of the last rise.
        budget_multiplier = seen if need < seen else max(seen * _MULTIPLIER_STEP, need * 1.01)
        if db.rows(
            "UPDATE crawl SET budget_multiplier = ? WHERE budget_multiplier = ? RETURNING budget_multiplier",
            budget_multiplier,
            seen,
        ):
            sql = "UPDATE sites SET ready = 1, needed_multiplier = NULL, change_seq = ?, checkpoint = ? WHERE needed_multiplier < ?"
            db.run(sql, checkpoint, checkpoint, budget_multiplier)
