"""What failed and what comes of it: `failures`, an incomplete crawl, and near misses in `why`."""

import json
from contextlib import closing

from support.server import page, redirect, reply, star, text

from gossamer.model.urls import Flag
from gossamer.table.crawl_storage import CrawlStorage


def test_failures_are_listed_and_the_next_run_mends_them(gossamer, serve, names, on_either_table):
    away = serve({"/robots.txt": reply("", 503, "Retry-After: 3601"), "/": page()})
    site = serve({"/": page("/moved", "/flaky", "http://no-such-name.org/", away.url())})
    site.routes |= {"/moved": redirect("/gone"), "/flaky": reply("", 500)}
    flags = ("--scope", "web", "--allow-private", "--dns", names.address, "--max-outage", 0)
    told = gossamer.crawl(site.url(), *flags, "--strict", status=3).stdout
    assert told.startswith("Incomplete") and "again retries them; --max-outage" in told
    advice = {one["cause"]: one["example"] for one in gossamer.json("status")["advice"]}
    assert advice == {"HTTP 500": site.url("/flaky"), "HTTP 503": away.url()}

    listed = {failure["url"]: failure for failure in gossamer.lines("failures")}
    gone, flaky, parked = listed[site.url("/gone")], listed[site.url("/flaky")], listed[away.url()]
    assert (gone["status"], gone["will_retry"]) == (404, False)
    assert gone["redirected_from"] == site.url("/moved")
    assert flaky["will_retry"] and parked["will_retry"] and parked["host_parked"]
    assert listed["http://no-such-name.org/"]["reason"] == "dns" and len(listed) == 4
    assert {failure["linked_from"] for failure in listed.values()} == {site.url()}
    assert f"HTTP 404; not tried again\n  linked from {site.url()}, through" in (
        gossamer.run("failures").stdout
    )

    site.routes["/flaky"] = page()
    gossamer.run("site", "block", away.address)
    assert gossamer.crawl("--strict").stdout.startswith("Complete: 2 pages")


def test_a_refresh_in_which_nothing_answers_fails(gossamer, serve):
    site = serve(star(2))
    gossamer.crawl(site.url())
    assert "Nothing has failed" in gossamer.run("failures").stderr
    site.routes = {"*": reply("", 503, "Retry-After: 7200")}
    done = gossamer.crawl("--refresh", "--json", status=1)
    assert "no page answered the refresh" in done.stderr
    assert json.loads(done.stdout)["outcome"] == "incomplete"


def test_pages_that_must_be_read_again_are_work_that_is_left(gossamer, serve):
    gossamer.crawl(serve(star(2)).url())
    with closing(CrawlStorage(str(gossamer.dir)).open_table()) as db, db.transaction():
        db.run("UPDATE urls SET flags = flags | ?", Flag.REPARSE)
    assert gossamer.json("status")["outcome"] == "stopped"
    assert "Complete" not in gossamer.run("status").stdout


def test_why_finds_near_misses(gossamer, serve, names, on_either_table):
    paths = ["/docs/", "/About", "/iPhone/FAQs.html", "/%C3%89t%C3%A9", "/no", "/out/SecRet"]
    robots = text("User-agent: *\nDisallow: /no")
    site = serve({"/": page(*paths), "/robots.txt": robots, "*": page()}, name="www.e.org")
    names.table = {"www.e.org": site.address}
    gossamer.crawl(site.url(), "--dns", names.address, "--exclude", "/out/")
    other = f"https://e.org:{site.port}"
    meant = {
        site.url("/docs"): ("/docs/", "fetched"),
        f"{other}/docs/": ("/docs/", "fetched"),
        f"{other}/about/": ("/About", "fetched"),
        f"e.org:{site.port}/IPHONE/faqs.html": ("/iPhone/FAQs.html", "fetched"),
        site.url("/été"): ("/%C3%89t%C3%A9", "fetched"),
        site.url("/NO/"): ("/no", "refused"),
        f"{other}/out/secret/": ("/out/SecRet", "refused"),
    }
    *answers, [unknown] = gossamer.lines_of_each([["why", url] for url in [*meant, site.url("/x")]])
    for [answer], (path, state) in zip(answers, meant.values(), strict=True):
        assert answer["state"] == "unknown"
        assert [(m["url"], m["state"]) for m in answer["near_misses"]] == [(site.url(path), state)]
    assert unknown["near_misses"] == []
    told = gossamer.run("why", site.url("/docs")).stdout
    assert "never linked" not in told and f"{site.url('/docs/')}\n  fetched at" in told
    assert f"mean {site.url('/docs/')}?" in gossamer.run("get", site.url("/docs"), status=1).stderr
