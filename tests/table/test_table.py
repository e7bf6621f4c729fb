from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossamer.errors import GossamerError
from gossamer.frontier.journal import Batch
from gossamer.model.captures import Change
from gossamer.table import meta
from gossamer.table.cluster import leases
from gossamer.table.cluster.registry import WorkerLocation
from gossamer.table.crawl.commit import Committer, commit
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.history import feed
from gossamer.table.layout import schema
from gossamer.table.shards.locator import ShardLocator


@pytest.fixture
def db(gossamer, on_either_table):
    storage = CrawlStorage(
        str(gossamer.dir), gossamer.env.get("GOSSAMER_TABLE", ""), str(gossamer.dir)
    )
    with closing(storage.open_table(create=True)) as table:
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


def committer_of(db, lease):
    return Committer(lease, WorkerLocation(), "", meta.settings(db), ShardLocator(db.shards.first))


def test_an_ended_lease_commits_nothing(db):
    lease = leases.open_lease(db)
    leases.end_lease(db, lease)
    before = meta.last_checkpoint(db)
    with pytest.raises(leases.LeaseLost):
        commit(db, committer_of(db, lease), 1, Batch(), [])
    assert meta.last_checkpoint(db) == before


def test_a_commit_or_a_permit_request_whose_answer_was_lost_counts_once(db):
    committer = committer_of(db, leases.open_lease(db))
    batch = Batch(changes=[Change(1, 2, "http://a.example/", "new", 3.0)])
    for _ in range(2):
        commit(db, committer, 1, batch, [])
        leases.exchange_permits(db, committer.lease, 10, 0, 100)
        assert db.value("SELECT permits_granted FROM leases") == 10
    db.sealing.seal(wait=True)
    assert (feed.last(db), db.value("SELECT count(*) FROM changes")) == (1, 1)


@given(
    st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1),
            st.none() | st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False),
            st.none()
            | st.sampled_from(["NULL", "a,b", "{'?'}"])
            | st.text(st.characters(exclude_characters="\0", codec="utf-8")),
            st.none() | st.binary(),
        ),
        unique_by=lambda row: row[0],
    )
)
def test_any_value_comes_back_as_it_went_in(db, rows):
    db.run(
        "CREATE TABLE IF NOT EXISTS t (a {int} PRIMARY KEY, b {real}, c {text}, d {blob})".format_map(
            db.types
        )
    )
    db.run("DELETE FROM t")
    db.insert("t (a, b, c, d)", rows)
    assert sorted(db.among("SELECT * FROM t WHERE a IN", [row[0] for row in rows])) == sorted(rows)
