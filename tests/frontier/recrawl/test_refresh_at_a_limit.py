"""A limit keeps new pages out of a crawl, and never keeps its stored pages from being checked."""

import pytest
from support.program import wait_for
from support.server import page, redirect, reply, star


@pytest.mark.parametrize("limit", ["--max-pages", "--max-pages-per-site"])
def test_a_refresh_checks_every_stored_page_and_keeps_its_failures(
    gossamer, serve, on_either_table, limit
):
    site = serve({"/start": redirect("/"), "/": page("/gone", "/a"), "/gone": reply("", 404)})
    site.routes |= {
        "/a": page(*(f"/{n}" for n in range(30))),
        **{f"/{n}": page() for n in range(30)},
    }
    gossamer.crawl(site.url("/start"), limit, 12)
    stored = sorted(url for (url,) in gossamer.sql("select url from pages"))
    site.log.clear()
    gossamer.crawl("--refresh")
    assert sorted(map(site.url, site.paths)) == stored and len(stored) == 12
    assert gossamer.why(site.url("/gone"))["state"] == "failed"


def test_an_endless_crawl_revisits_every_stored_page_after_a_refresh(gossamer, serve):
    site = serve(star(20))
    gossamer.crawl(site.url(), "--max-pages", 6)
    stored = set(site.paths)
    gossamer.crawl("--refresh")
    site.log.clear()
    crawl = gossamer.start("crawl", "--forever", "--revisit-min", 1, "--revisit-max", 1)
    wait_for(lambda: all(site.paths.count(path) > 1 for path in stored))
    crawl.terminate()
    crawl.communicate()
    assert set(site.paths) == stored
