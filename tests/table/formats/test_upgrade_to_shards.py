"""A cluster's crawl of a released format is upgraded whole, and can then be split."""

import psycopg
import pytest
from msgspec.msgpack import encode
from support import released
from support.released import without_new_fields
from support.shards import shards_of, use_postgres

from gossamer.table.layout.schema import STEPS


@pytest.mark.parametrize("format_number", released.FORMATS)
def test_a_released_crawl_takes_a_shard_and_keeps_its_snapshots_and_cursors(
    gossamer, postgres, format_number
):
    use_postgres(gossamer, postgres)
    then = released.install(format_number, gossamer)
    first, second = gossamer.env["GOSSAMER_TABLE"], postgres.new_database()
    gossamer.run("shard", "add", second)
    gossamer.run("shard", "move", released.ADDRESS, 2)
    assert [shard["sites"] for shard in shards_of(gossamer)] == [0, 1]
    assert without_new_fields(released.answers(format_number, gossamer), then) == then

    _, seen, *later = then["changes"]
    assert later and gossamer.lines("changes", "--since", seen["cursor"]) == later
    gossamer.run("rollback", "first")
    urls = released.QUERIES[3]
    assert gossamer.lines("sql", urls) == then[f"sql {urls} --at first"]
    assert gossamer.lines("changes", "--since", later[-1]["cursor"])
    gossamer.run("check")

    # A release reads this first, and tells its user to upgrade if it is above its own format.
    for url in (first, second):
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT format FROM crawl").fetchall() == [(len(STEPS),)]


def test_every_shard_of_a_released_crawl_is_upgraded(gossamer, postgres):
    use_postgres(gossamer, postgres)
    then = released.install(2, gossamer)
    first, second = gossamer.env["GOSSAMER_TABLE"], postgres.new_database()
    released.restore(2, second, str(gossamer.dir))
    # These leave the two databases as a move of all sites to the second would.
    shard_map = {
        "version": 2,
        "shards": [{"number": 1}, {"number": 2, "url": second}],
        "groups": [{"number": 1, "shard": 2}],
    }
    with psycopg.connect(first) as connection:
        connection.execute("TRUNCATE sites, hosts, urls, refusals, out_of_scope, inbox, captures")
        connection.execute("UPDATE crawl SET map_version = 2")
        connection.execute("INSERT INTO meta VALUES ('shard_map', %s)", [encode(shard_map)])
    with psycopg.connect(second) as connection:
        connection.execute("TRUNCATE meta, snapshots, changes")
        connection.execute("UPDATE crawl SET shard = 2, map_version = 2")

    urls = released.QUERIES[3]
    assert gossamer.lines("sql", urls) == then[f"sql {urls}"]
    for url in (first, second):
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT format FROM crawl").fetchall() == [(len(STEPS),)]
