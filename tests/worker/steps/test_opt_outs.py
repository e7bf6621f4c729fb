"""What sites say about the use of their pages reaches `Page`, the views and the exports."""

import json
import sqlite3
from contextlib import closing

from support.server import HANG_UP, TDMREP, page, redirect, reply, text

import gossamer as api

ROBOTS = """User-agent: other
Content-Usage: train-ai=n
User-agent: *
Content-Signal: /poems/ search=yes, ai-train=no
Content-Signal: /poems/free ai-train=yes
"""
RESERVED = ["/essays/a", "/poems/a", "/signal", "/usage", "/meta", "/header"]


def tdmrep(*rules):
    entries = [{"location": location, "tdm-reservation": value} for location, value in rules]
    return reply(json.dumps(entries), type="application/json")


def tdm_meta(value):
    return f"<meta name=tdm-reservation content={value}><p>Words"


def asked(site):
    return len(site.tdmrep_log)


def exported(gossamer, site, *words):
    rows = map(json.loads, gossamer.run("export", "jsonl", *words).stdout.splitlines())
    return {row["url"].removeprefix(site.origin) for row in rows}


def wishful_site(serve):
    routes = {
        "/essays/a": reply("<p>A"),
        "/essays/open": reply("<p>B"),
        "/essays/by-header": reply("<p>C", 200, "TDM-Reservation: 0"),
        "/essays/by-meta": reply(tdm_meta(0), 200, "TDM-Reservation: 1"),
        "/meta": reply(tdm_meta(1), 200, "TDM-Reservation: 0"),
        "/header": reply("<p>D", 200, "X-Robots-Tag: noai"),
        "/poems/a": reply("<p>E"),
        "/poems/free": reply("<p>F"),
        "/signal": reply("<p>G", 200, "Content-Signal: search=yes, ai-input=no"),
        "/usage": reply("<p>H", 200, "Content-Usage: train-ai=n"),
        "/welcome": reply("<p>I", 200, "Content-Usage: train-ai=y"),
    }
    files = {"/robots.txt": text(ROBOTS), TDMREP: tdmrep(("/*/open$", 0), ("/essays/", 1))}
    return serve({"/": page(*routes), **routes, **files}), {"/", *routes}


def test_every_kind_of_opt_out_reaches_pages_and_exports(gossamer, serve):
    site, paths = wishful_site(serve)

    def opted_out(pages):
        return {p.url.removeprefix(site.origin) for p in pages if p.noai or p.tdm_reserved}

    assert opted_out(api.stream(site.url(), dir=gossamer.dir, delay=0)) == set(RESERVED)
    assert opted_out(api.open(gossamer.dir).pages()) == set(RESERVED)
    assert exported(gossamer, site) == paths - set(RESERVED)
    assert exported(gossamer, site, "--include-opted-out") == paths
    done = gossamer.run("export", "files", "--json")
    assert json.loads(done.stdout)["opted_out_by"] == {
        "a Content-Signal or Content-Usage header": 2,
        **dict.fromkeys(("noai", "robots.txt", "tdm-reservation", "tdmrep.json"), 1),
    }
    assert "Left out 6 pages" in done.stderr and "1 by tdmrep.json" in done.stderr

    job = "def wish(page):\n    return {'out': page.noai or page.tdm_reserved}\n"
    (gossamer.home / "job.py").write_text(job)
    gossamer.run("map", "job.py:wish", "--warc", *gossamer.warcs)
    rows = gossamer.sql("select url, out from wish")
    assert sorted(rows) == sorted((site.url(path), path in RESERVED) for path in paths)


def refresh_a_day_later(gossamer):
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite")) as db, db:
        db.execute("UPDATE hosts SET tdmrep_at = tdmrep_at - 90000")
    gossamer.crawl("--refresh")


def test_tdmrep_is_asked_for_once_and_a_refresh_brings_new_wishes(gossamer, serve):
    unchanged = [reply("<p>Old", 200, 'ETag: "1"'), reply("", 304, type=None)]
    routes = {"/a": unchanged, "/b": [reply("<p>Lost"), reply("", 400)], "/c": unchanged}
    site = serve({"/": page(*routes), **routes, TDMREP: tdmrep(("/a", 1))})
    gossamer.crawl(site.url(), "--max-pages", 2)
    assert len(site.paths) == 2
    gossamer.crawl("--max-pages", 4)
    assert asked(site) == 1 and exported(gossamer, site) == {"/", "/b", "/c"}
    api.open(gossamer.dir).snapshot("before")

    site.routes[TDMREP] = tdmrep(("/b", 1))
    site.routes["/robots.txt"] = text("User-agent: *\nContent-Usage: /c train-ai=n")
    gossamer.crawl("--refresh")
    assert asked(site) == 1
    refresh_a_day_later(gossamer)
    assert exported(gossamer, site) == {"/", "/a"}
    changes = gossamer.lines("export", "chunks", "--since", "before")
    assert {(row["url"][-1], row["change"]) for row in changes} == {
        ("a", "added"),
        ("b", "removed"),
        ("c", "removed"),
    }

    site.routes[TDMREP] = reply("", 500)
    refresh_a_day_later(gossamer)
    assert asked(site) == 3 and exported(gossamer, site) == {"/", "/a"}


def test_a_missing_or_broken_tdmrep_does_not_trouble_the_crawl(gossamer, serve):
    answers = [reply("", 503), HANG_UP, redirect("/login"), reply("[" * 9999), reply("<p>Hello")]
    sites = [serve({"/": page(), TDMREP: answer}) for answer in answers]
    forbidding = serve({"/": page(), "/robots.txt": text("User-agent: *\nDisallow: /.well")})
    moved = serve({"/": page(), TDMREP: redirect("/tdm.json"), "/tdm.json": tdmrep(("/", 1))})
    gossamer.crawl(*(site.url() for site in (*sites, forbidding, moved)), "--scope", "page")
    assert all(site.paths == ["/"] and asked(site) for site in sites) and not asked(forbidding)
    assert gossamer.sql("select state, count(*) from urls group by 1") == [("fetched", 7)]
    assert gossamer.sql("select url from pages where tdm_reserved") == [(moved.url(),)]


def test_check_links_does_not_ask_for_tdmrep(gossamer, serve):
    site = serve({"/": page()})
    gossamer.run("check-links", site.url(), "--delay", 0)
    assert site.paths == ["/"] and not asked(site)
