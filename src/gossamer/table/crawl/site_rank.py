"""How sites vouch for one another, and the level that turns standing into pages.

A site shares part of its own standing among the sites that it links to. So however a group of sites
links among itself, it holds at most a fixed multiple of what reaches it from outside.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from gossamer.table.db.database import Database

# A vote is recast only when it is off by this factor. Their product must stay below 1.
_PASSED_ON, _SLACK = 0.6, 1.5
_LEVEL_STEP = 1.5
_RECEIVE = (
    "UPDATE sites SET standing = standing + ?, linked_by = linked_by + ?, notice = ?, checkpoint = ?,"
    " ready = CASE WHEN needs IS NOT NULL AND ? THEN 1 ELSE ready END WHERE id IN"
)


def cast(
    db: Database, checkpoint: int, votes: Collection[tuple[int, int]], active: Iterable[int]
) -> None:
    """Adds new votes, and recasts those of the `active` sites whose standing has changed."""
    known = {
        row[0] for row in db.among("SELECT id FROM sites WHERE id IN", list({v[1] for v in votes}))
    }
    new = defaultdict(list)
    for site, target in votes:
        if target in known:
            new[site].append(target)
    sql = "SELECT id, standing + seeded, links_to, vote FROM sites WHERE id IN"
    for site, own, links_to, vote in db.among(sql, list({*active, *new})):
        old = db.among("SELECT target FROM votes WHERE site = ? AND target IN", new[site], site)
        targets = list(set(new[site]) - {row[0] for row in old})
        if not (total := links_to + len(targets)):
            continue
        fair = _PASSED_ON * max(own, 0.0) / total
        if not (is_kept := vote / _SLACK <= fair <= vote * _SLACK):
            sql = f"{_RECEIVE} (SELECT target FROM votes WHERE site = ?)"
            db.run(sql, fair - vote, 0, checkpoint, checkpoint, fair > vote, site)
            vote = fair
        if targets or not is_kept:
            db.insert(
                "votes (site, target, checkpoint)",
                [(site, target, checkpoint) for target in targets],
            )
            db.among(_RECEIVE, targets, vote, 1, checkpoint, checkpoint, True)
            db.run(
                "UPDATE sites SET links_to = ?, vote = ?, checkpoint = ? WHERE id = ?",
                total,
                vote,
                checkpoint,
                site,
            )


def least_need(db: Database) -> float | None:
    need: float | None = db.value("SELECT min(needs) FROM sites WHERE needs IS NOT NULL")
    return need


def raise_level(db: Database, seen: float) -> None:
    """Does nothing if another worker has raised it since."""
    with db.checkpoint() as checkpoint:
        need = least_need(db) or 0.0
        # A worker may have deferred a site just before it heard of the last rise.
        level = seen if need < seen else max(seen * _LEVEL_STEP, need * 1.01)
        if db.rows("UPDATE crawl SET level = ? WHERE level = ? RETURNING level", level, seen):
            sql = "UPDATE sites SET ready = 1, needs = NULL, notice = ?, checkpoint = ? WHERE needs < ?"
            db.run(sql, checkpoint, checkpoint, level)
