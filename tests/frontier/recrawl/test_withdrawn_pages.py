"""A page that its site takes away leaves `pages`, and one that is only out of reach stays."""

import json
import signal
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from support import released
from support.living import Living
from support.program import wait_for
from support.server import links, page, redirect, reply, text
from support.shards import Split

import gossamer as api

CHECK = "<title>One moment</title><p>Checking your browser<script>solve()</script>"
SCRIPT = "<script src=/cdn-cgi/challenge-platform/main.js></script>"
WITHDRAWN = {
    **{f"/{status}": reply("No", status) for status in (400, 401, 403, 404, 410, 451)},
    **{f"/{status}": redirect("/", status) for status in (301, 302, 303, 307, 308)},
    "/meta": reply("<meta http-equiv=refresh content='0; url=/'><p>Moved"),
    "/own-404": reply(f"<h1>Not found</h1>{SCRIPT}", 404),
}
OUT_OF_REACH = {
    **{f"/{status}": reply("Later", status, "Retry-After: 0") for status in (408, 429, 500, 501)},
    **{f"/check-{status}": reply(CHECK, status, 'ETag: "c"') for status in (200, 202, 403, 404)},
    "/check-in-header": reply("", 403, "cf-mitigated: challenge"),
    "/check-elsewhere": redirect("/captcha?back=1", 302),
    "/to-itself": redirect("/to-itself", 302),
}


def article(path, *headers, head=""):
    return reply(f"{head}<title>On {path}</title><p>All that is known of {path}", 200, *headers)


def open_crawl(gossamer):
    table, archive = map(gossamer.env.get, ("GOSSAMER_TABLE", "GOSSAMER_ARCHIVE"))
    return api.open(gossamer.dir, table=table, archive=archive)


def texts(crawl, site, at=None):
    pages = crawl.pages(at=at)
    return {page.url.removeprefix(site.origin): page.text for page in pages}


def feed(gossamer, site, since):
    entries = gossamer.lines("changes", "--since", since)
    return sorted((entry["change"], entry["url"].removeprefix(site.origin)) for entry in entries)


@pytest.mark.usefixtures("on_either_table")
def test_withdrawn_pages_leave_stay_in_the_history_and_come_back(gossamer, serve):
    gone = sorted([*WITHDRAWN, "/header", "/barred"])
    paths = [*gone, *OUT_OF_REACH, "/noscript"]
    noscript = "<noscript><meta http-equiv=refresh content='0; url=/'></noscript>"
    first = {path: article(path) for path in paths} | {"/": page(*paths)}
    first |= {"/noscript": article("/noscript", head=noscript), "/robots.txt": text("")}
    site = serve(first)
    gossamer.crawl(site.url())
    gossamer.run("snapshot", "whole")
    crawl = open_crawl(gossamer)
    whole, then = texts(crawl, site), gossamer.lines("changes")[-1]["time"]
    left = {path: words for path, words in whole.items() if path not in gone}

    site.routes |= WITHDRAWN | OUT_OF_REACH
    site.routes |= {
        "/header": article("/header", "Refresh: 0; url=/"),
        "/noscript": article("/noscript", head=f"{noscript}<!-- new -->"),
        "/robots.txt": text("User-agent: *\nDisallow: /barred"),
    }
    # Their retries would take long, and one answer of each shows what it does.
    for path in ("/408", "/429", "/500"):
        site.routes[path] = lambda r: OUT_OF_REACH[r.path] if r.attempt == 1 else first[r.path]
    gossamer.crawl("--refresh")
    assert texts(crawl, site) == left
    assert feed(gossamer, site, "whole") == [("gone", path) for path in gone]
    assert {d.url for d in crawl.diffs() if d.change == "gone"} == set(map(site.url, gone))
    assert gossamer.why(site.url("/451"))["reason"] == "gone"
    assert "bot check" in gossamer.why(site.url("/check-200"))["detail"]
    gossamer.run("export", "files", "-o", "files")
    files = [file for file in (gossamer.home / "files").rglob("*") if file.is_file()]
    assert len(files) == len(left) and not any(b"Checking" in f.read_bytes() for f in files)

    gossamer.run("snapshot", "less")
    gossamer.crawl("--refresh")
    gossamer.run("prune", "--keep", 1)
    assert (texts(crawl, site), feed(gossamer, site, "less")) == (left, [])
    assert texts(crawl, site, "whole") == texts(crawl, site, then) == whole
    gossamer.run("copy", gossamer.env.get("GOSSAMER_TABLE", gossamer.dir), "copy")
    assert texts(api.open(gossamer.home / "copy"), site) == left

    site.routes |= first
    gossamer.crawl("--refresh")
    assert texts(crawl, site) == whole
    assert feed(gossamer, site, "less") == [("new", path) for path in gone]
    for snapshot, expected in (("less", left), ("whole", whole)):
        gossamer.run("rollback", snapshot)
        assert texts(crawl, site) == expected
    assert texts(crawl, site, "less") == left
    gossamer.run("check")


def test_an_endless_crawl_drops_a_forbidden_page_and_takes_it_back(gossamer, serve):
    web = Living(serve, {"/": links("/a"), "/a": "<p>Words"})
    gossamer.crawl(web.url())
    for robots, change in (("User-agent: *\nDisallow: /a", "gone"), ("# none", "new")):
        gossamer.run("snapshot", change)
        web.site.routes["/robots.txt"] = text(robots)
        with closing(sqlite3.connect(gossamer.dir / "table.sqlite")) as db, db:
            db.execute("UPDATE hosts SET robots_at = 1")  # as if a day had passed
        running = gossamer.start("crawl", "--forever", "--revisit-min", 0.2, "--revisit-max", 0.4)
        assert wait_for(partial(feed, gossamer, web.site, change), running) == [(change, "/a")]
        running.send_signal(signal.SIGINT)
        running.wait()


def test_a_robots_txt_that_fails_takes_nothing_away(gossamer, serve):
    site = serve({"/": page("/a"), "/a": article("/a")})
    gossamer.crawl(site.url())
    site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /", 500)
    gossamer.crawl("--refresh")
    assert gossamer.sql("select count(*) from pages") == [(2,)]


@pytest.mark.parametrize(
    ("header", "denial"),
    [
        ("Cookie: session=1a2b3c4d5e6f", reply("No", 403)),
        ("Cookie: session=1a2b3c4d5e6f", redirect("/", 302)),
        ("Authorization: Bearer 1a2b3c4d5e6f", reply("No", 401)),
    ],
    ids=["403", "302", "401"],
)
def test_credentials_that_have_run_out_take_nothing_away(gossamer, serve, header, denial):
    site = serve({"/": page("/a", "/b"), "/a": article("/a"), "/b": article("/b")})
    gossamer.crawl(site.url(), "--header", header)
    site.routes |= {"/a": denial, "/b": denial}
    gossamer.crawl("--refresh", "--header", header)
    assert gossamer.sql("select count(*) from pages") == [(3,)]
    assert {entry["change"] for entry in gossamer.lines("changes")} == {"new"}


@pytest.mark.usefixtures("on_either_table")
def test_a_page_that_format_2_kept_after_a_403_leaves_at_its_next_visit(gossamer):
    released.install(2, gossamer)
    members = released.ORIGIN + released.MEMBERS
    gossamer.run("snapshot", "upgraded")
    with released.serve(2):
        gossamer.crawl("--refresh", "--max-pages", "none", "--render", "off")
    query = f"select count(*) from pages where url = '{members}'"
    assert (gossamer.sql(query), gossamer.sql(query, "--at", "first")) == ([(0,)], [(1,)])
    delta = gossamer.run("export", "chunks", "--since", "upgraded").stdout.splitlines()
    assert [row["change"] for row in map(json.loads, delta) if row["url"] == members] == ["removed"]
    gossamer.run("check")


def test_a_forbidden_page_stays_away_when_its_site_moves_to_another_shard(
    gossamer, serve, postgres
):
    split = Split(gossamer, serve, postgres)
    split.crawl.snapshot("whole")
    for web in split.webs:
        web.site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /b")
    split.refresh()
    split.add_shard()
    split.refresh()
    split.crawl.prune(keep=1)
    query = "select count(*) from pages where url like '%/b'"
    assert (gossamer.sql(query), gossamer.sql(query, "--at", "whole")) == ([(0,)], [(2,)])
    for web in split.webs:
        del web.site.routes["/robots.txt"]
    split.refresh()
    assert gossamer.sql(query) == [(2,)]
