"""Readies the table for a run: seeds, settings, and work that an earlier run had to leave."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from gossamer.frontier.records import Link, Mark
from gossamer.settings import Settings
from gossamer.table import inbox, meta
from gossamer.table.database import Database, overwrite
from gossamer.web.scope import Rules, stranger_verdict
from gossamer.web.sites import Sites, site_id

_AT_ONCE = 20_000  # rows a transaction, so that workers are never locked out for long
_DECIDE_REFUSALS = (
    *("scope", "include", "exclude", "not_a_trap", "max_depth", "media", "assets"),
    *("allow_private", "user_agent"),
)


def has_seeds(db: Database) -> bool:
    return db.row("SELECT 1 FROM seeds LIMIT 1") is not None


def shares_a_seed(db: Database, sites: Sites, seeds: Iterable[Link]) -> bool:
    sql = "SELECT 1 FROM seeds WHERE site = ? AND key = ?"
    return any(db.row(sql, site_id(sites.site_of_url(s.url)), s.key) for s in seeds)


def add_seeds(db: Database, sites: Sites, seeds: Iterable[Link]) -> int:
    """Returns how many are new."""
    added, remaining = 0, iter(seeds)
    while part := list(islice(remaining, _AT_ONCE)):
        named = {seed.key: (sites.site_of_url(seed.url), seed) for seed in part}
        ids = list({site_id(name) for name, _ in named.values()})
        with db.checkpoint() as checkpoint:
            known = {row[0] for row in db.among("SELECT id FROM sites WHERE id IN", ids)}
            outgoing, rows = defaultdict(list), []
            for name, seed in named.values():
                site = site_id(name)
                sql = "SELECT marks FROM seeds WHERE site = ? AND key = ?"
                marks = db.value(sql, site, seed.key) if site in known else None
                if marks is None or seed.marks & ~marks & Mark.TRUSTED:
                    outgoing[name].append(seed)
                    rows.append((site, seed.key, seed.url, seed.marks, checkpoint))
                    added += marks is None
            into = "seeds (site, key, url, marks, checkpoint)"
            db.insert(into, sorted(rows), overwrite("site, key", "marks, checkpoint"))
            inbox.post(db, checkpoint, outgoing, None)
    return added


def first_seeds(db: Database, limit: int) -> list[str]:
    return sorted(db.column("SELECT url FROM seeds LIMIT ?", limit))


def adopt_settings(db: Database, settings: Settings) -> None:
    """Stores them last, so that an interrupted start looks at the refusals again."""
    before = meta.settings(db)
    if any(getattr(before, name) != getattr(settings, name) for name in _DECIDE_REFUSALS):
        _revive(db, "state = 3")
        _offer_refusals_again(db, settings)
    if (before.max_body, before.max_fetch_time) != (settings.max_body, settings.max_fetch_time):
        _revive(db, "state = 2 AND reason = 'truncated'")
    with db.transaction():
        meta.put(db, "settings", settings)


def wake_sites(db: Database) -> None:
    """Gives parked hosts another chance, and finds the work that a limit held back."""
    with db.checkpoint() as checkpoint:
        sql = (
            "UPDATE hosts SET reason = NULL, detail = NULL, checkpoint = ? WHERE reason IS NOT NULL"
        )
        db.run(sql, checkpoint)
        db.run(
            "UPDATE sites SET ready = 1, checkpoint = ? WHERE ready = 0 AND waiting > 0", checkpoint
        )


def _revive(db: Database, condition: str) -> None:
    condition = f"state >= 2 AND {condition}"
    for site in db.column(f"SELECT DISTINCT site FROM urls WHERE {condition}"):
        with db.checkpoint() as checkpoint:
            sql = f"SELECT state, count(*) FROM urls WHERE site = ? AND {condition} GROUP BY state"
            counts: dict[int, int] = dict(db.rows(sql, site))
            db.run(
                "UPDATE urls SET state = 0, reason = NULL, detail = NULL, attempts = 0, due = NULL,"
                f" score = cash * weight, checkpoint = ? WHERE site = ? AND {condition}",
                checkpoint,
                site,
            )
            change = "waiting = waiting + ?, failed = failed - ?, refused = refused - ?"
            values = (sum(counts.values()), counts.get(2, 0), counts.get(3, 0))
            db.run(f"UPDATE crawl SET {change}", *values)
            db.run(
                f"UPDATE sites SET {change}, checkpoint = ? WHERE id = ?", *values, checkpoint, site
            )


def _offer_refusals_again(db: Database, settings: Settings) -> None:
    rules, sites = Rules(settings), meta.sites(db)
    where = "(site, key) > (?, ?) AND reason NOT IN ('nofollow', 'limit')"
    after: Sequence[int] = (-(1 << 63), -(1 << 63))
    while refused := inbox.refused_links(db, where, *after, limit=_AT_ONCE):
        outgoing = defaultdict(list)
        for _, link in refused:
            if not rules.judge(link.url, link.kind, link.depth):
                outgoing[sites.site_of_url(link.url)].append(link)
        with db.checkpoint() as checkpoint:
            inbox.post(db, checkpoint, outgoing, stranger_verdict(settings))
        after = (refused[-1][0], refused[-1][1].key)
