"""What the user tells a site to do. It is stored, and a running worker hears of it within a poll."""

from collections.abc import Mapping
from typing import Any

import msgspec

from gossamer.errors import UsageError
from gossamer.frontier.site import Hold, Terms
from gossamer.table.cluster import registry
from gossamer.table.db.database import Database
from gossamer.table.db.rows import TERMS, encode, terms_from
from gossamer.web.urls.sites import site_id, sort_name


def terms_of(db: Database, name: str) -> Terms | None:
    row = db.row(f"SELECT {TERMS} FROM sites WHERE id = ?", site_id(name))
    return terms_from(row) if row else None


def hold(db: Database, name: str, state: Hold | None) -> None:
    """A site may be blocked before the crawl has met it."""
    with db.checkpoint() as checkpoint:
        if state != Hold.BLOCKED and terms_of(db, name) is None:
            raise UsageError(f"{name} is not a site of this crawl")
        if state == Hold.PAUSED and registry.reports(db):
            state = Hold.AWAITED
        _wake(db, checkpoint, name)
        db.run("UPDATE sites SET hold = ? WHERE id = ?", state and str(state), site_id(name))


def set_values(db: Database, changes: Mapping[str, Mapping[str, Any]]) -> None:
    with db.checkpoint() as checkpoint:
        for name, values in changes.items():
            control = msgspec.structs.replace(_wake(db, checkpoint, name).control, **values)
            sql = "UPDATE sites SET control = ?, priority = ? WHERE id = ?"
            db.run(sql, encode(control), control.priority or 1.0, site_id(name))


def _wake(db: Database, checkpoint: int, name: str) -> Terms:
    site = site_id(name)
    if terms_of(db, name) is None:
        db.insert(
            "sites (id, name, sort_name, notice, ready, checkpoint)",
            [(site, name, sort_name(name), 0, 0, checkpoint)],
        )
        db.allocate("sites")
    elif db.value("SELECT lease FROM sites WHERE id = ?", site):
        # An empty batch keeps the site ready, whatever its worker commits before it has heard.
        db.insert(
            "inbox (site, id, links, checkpoint)",
            [(site, db.allocate("last_batch"), encode([]), checkpoint)],
        )
    db.run(
        "UPDATE sites SET ready = 1, notice = ?, checkpoint = ? WHERE id = ?",
        checkpoint,
        checkpoint,
        site,
    )
    terms = terms_of(db, name)
    assert terms is not None
    return terms
