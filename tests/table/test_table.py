from contextlib import closing

import pytest

from gossamer.errors import GossamerError
from gossamer.frontier.journal import Journal
from gossamer.table import leases, meta, schema
from gossamer.table.commit import commit
from gossamer.table.home import Home


@pytest.fixture
def db(tmp_path):
    with closing(Home(str(tmp_path)).open_table(create=True)) as table:
        yield table


def test_a_migration_runs_once_and_keeps_the_rows(db):
    crawl_id, steps = meta.get(db, "id", ""), [*schema.STEPS, ["CREATE TABLE later (a {int})"]]
    schema.migrate(db, steps)
    schema.migrate(db, steps)
    assert (schema.format_of(db), db.has_table("later"), meta.get(db, "id", "")) == (
        len(steps),
        True,
        crawl_id,
    )


def test_a_failed_migration_leaves_the_old_format_whole(db):
    with pytest.raises(GossamerError):
        schema.migrate(db, [*schema.STEPS, ["CREATE TABLE later (a {int})", "NONSENSE"]])
    assert (schema.format_of(db), db.has_table("later")) == (len(schema.STEPS), False)


def test_a_newer_format_is_refused(db):
    db.run("UPDATE crawl SET format = 99")
    with pytest.raises(GossamerError, match="upgrade Gossamer"):
        schema.migrate(db)


def test_an_ended_lease_commits_nothing(db):
    lease = leases.open_lease(db)
    leases.end_lease(db, lease)
    before = meta.last_checkpoint(db)
    with pytest.raises(leases.LeaseLost):
        commit(db, lease, Journal(), "", [], meta.settings(db))
    assert meta.last_checkpoint(db) == before
