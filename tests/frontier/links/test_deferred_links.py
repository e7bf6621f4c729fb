"""A large site's links that wait in a log, and are merged into the table in batches."""

import sqlite3
import zlib
from contextlib import closing

import msgspec
import pytest
from support.frontier import OfflineWorker
from support.large_site import LargeSite
from support.server import reply

from gossamer.frontier.links.deferred import bucket_of
from gossamer.model.urls import Link
from gossamer.table.crawl.link_log import OUT_OF_SCOPE
from gossamer.web.urls.keys import key_of

# With these, a site of a few thousand pages counts as large.
SMALL = """
from gossamer.frontier import frontier
from gossamer.frontier.links import deferred
from gossamer.model.memory import MemoryBudget
deferred.LARGE_SITE, deferred._SHARE_OF_KNOWN = 100, 0.5
MemoryBudget.of = lambda settings, of=MemoryBudget.of: of(settings)._replace(queued_urls=20, seen_keys=50)
"""


def deferred_links(gossamer):
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite")) as db:
        sql = "SELECT coalesce(sum(size), 0) FROM link_log WHERE bucket <> ?"
        return db.execute(sql, [OUT_OF_SCOPE]).fetchone()[0]


def test_deferred_links_are_explained_survive_a_stop_and_are_all_fetched(gossamer):
    (gossamer.home / "sitecustomize.py").write_text(SMALL)
    gossamer.env["PYTHONPATH"] = str(gossamer.home)
    with LargeSite(pages=4000, branches=200) as site:
        gossamer.crawl(site.url(), "--per-host", 4, "--workers", 1, "--max-pages", 2)
        gossamer.crawl("--max-pages", 150)
        assert deferred_links(gossamer) > 0
        listed = gossamer.sql("select url from urls where state = 'waiting' and score is null")
        assert listed and gossamer.why(listed[0][0])["state"] == "waiting"
        gossamer.run("snapshot", "early")
        gossamer.crawl("--max-pages", "none")
        assert len(site.fetches) == site.fetches.total() == site.pages
        assert deferred_links(gossamer) == 0
        gossamer.run("rollback", "early")
        gossamer.crawl("--max-pages", "none")
    assert gossamer.json("status")["pages"] == site.pages


@pytest.mark.parametrize(("limit", "is_busy"), [(None, True), (1, False)])
def test_a_site_with_links_in_its_log_is_finished_only_if_a_limit_ends_it(limit, is_busy):
    worker = OfflineWorker(max_pages_per_site=limit)
    site = worker.lease("http://a.org/")
    worker.fetch()
    site.deferred.add("http://a.org", Link("http://a.org/late", 1))
    [change] = worker.checkpoint().sites
    assert change.busy == is_busy
    assert (site.deferred.bucket_to_merge(known=1000) is not None) == is_busy


def test_a_new_run_takes_up_a_site_whose_only_work_is_in_its_log(gossamer, serve):
    site = serve({"/": reply("<p>Home"), "/late": reply("<p>Late")})
    gossamer.crawl(site.url())
    link = Link(late := site.url("/late"), key_of(late), depth=1)
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite")) as db, db:
        db.execute(
            "INSERT INTO link_log (site, bucket, id, size, checkpoint, links)"
            " SELECT id, ?, 1, 1, 1, ? FROM sites",
            [bucket_of(link.key), zlib.compress(msgspec.msgpack.encode([link]))],
        )
    gossamer.crawl()
    assert gossamer.why(late)["state"] == "fetched" and deferred_links(gossamer) == 0
