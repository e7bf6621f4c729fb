"""A cluster's crawl of format 1 is upgraded whole, and can then be split."""

import psycopg
from support import released
from support.released import without_new_fields
from support.shards import shards_of, use_postgres


def test_a_crawl_of_format_1_takes_a_shard_and_keeps_its_snapshots_and_cursors(gossamer, postgres):
    use_postgres(gossamer, postgres)
    then, second = released.unpack(1, gossamer.dir), postgres.new_database()
    (gossamer.dir / "table.sqlite").unlink()
    released.restore(1, first := gossamer.env["GOSSAMER_TABLE"], str(gossamer.dir))
    gossamer.run("shard", "add", second)
    gossamer.run("shard", "move", released.ADDRESS, 2)
    assert [shard["sites"] for shard in shards_of(gossamer)] == [0, 1]
    assert without_new_fields(released.answers(gossamer), then) == then

    _, seen, *later = then["changes"]
    assert later and gossamer.lines("changes", "--since", seen["cursor"]) == later
    gossamer.run("rollback", "first")
    urls = released.QUERIES[3]
    assert gossamer.lines("sql", urls) == then[f"sql {urls} --at first"]
    assert gossamer.lines("changes", "--since", later[-1]["cursor"])
    gossamer.run("check")

    # The release reads this first, and tells its user to upgrade if it is above 1.
    for url in (first, second):
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT format FROM crawl").fetchall() == [(2,)]
