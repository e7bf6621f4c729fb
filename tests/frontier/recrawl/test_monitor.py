import json
import time

import pytest
from support.server import links, redirect, reply

import gossamer as api
from gossamer.page.extract.comparison import hunks

PROSE = "<p>" + "The words of this page stay as they are. " * 10
MONITOR = ("changes", "--diff", "--exit-code")


def html(title="Same", menu="Menu", more=""):
    return reply(f"<title>{title}</title><nav><a href=/>{menu}</a></nav><main>{PROSE}{more}</main>")


def data(body):
    return reply(body, type="application/json")


def edits(diff):
    return [line for line in diff.split("\n")[2:] if line[0:1] in ("+", "-")]


@pytest.mark.usefixtures("on_either_table")
def test_a_monitor_shows_each_kind_of_change_and_is_otherwise_silent(gossamer, serve):
    changing = {
        "/title": (html("Old"), html("New\x1b[2J")),
        "/text": (html(more="<p>5 euros"), html(more="<p>6 euros" + links("/fresh").decode())),
        "/span": [html(more=f"<p>It takes {n} days. Edited {n} days ago") for n in (2, 3)],
        "/menu1": (html(), html(menu="Sale")),
        "/menu2": (html("Two"), html("Two", menu="Sale")),
        "/denied": (html(), reply("No", 403)),
        "/login": (html(), redirect("/quiet", 302)),
        "/target": (redirect("/title"), redirect("/text")),
        "/refresh": [reply(f"<meta http-equiv=refresh content=0;/menu{n}>") for n in (1, 2)],
        "/gone": (html(), reply("", 404)),
        "/api": (data('{"a":[1,2],"price":1.10}'), data('{"price":1.20,"a":[1,2]}')),
        "/csv": (reply("a,1\nb,2", type="text/csv"), reply("a,1\nb,3", type="text/csv")),
        "/image": (reply(b"\0\1", type="image/png"), reply(b"\0\2", type="image/png")),
        "/pdf": [reply(f"%PDF-broken {n}\0", type="application/pdf") for n in (1, 2)],
    }
    quiet = {
        "/quiet": [lambda _: html(more=f"<p>At {time.ctime()[11:19]}<!-- {time.time()} -->")] * 2,
        "/age": [html(more=f"<p>Edited {age}.") for age in ("just now", "about 1 hour, 5 min ago")],
        "/order": (data('{"a":1,"b":2}'), data('{"b": 2, "a": 1}')),
        "/token": [redirect(f"/quiet?state={n * 32}1", 302) for n in "ab"],
        "/broken": (reply("", 404), reply("Other words", 404)),
    }
    pages = changing | quiet
    site = serve({path: versions[0] for path, versions in pages.items()})
    site.routes |= {"/": reply(links(*pages)), "/fresh": html("Fresh")}
    gossamer.crawl(site.url())
    first = gossamer.run(*MONITOR, status=1).stdout
    assert f"new     {site.url('/text')}\n" in first and "+" not in first
    gossamer.run("snapshot", "first")
    cursor = gossamer.lines("changes")[-1]["cursor"]

    site.routes |= {path: versions[1] for path, versions in pages.items()}
    gossamer.crawl("--refresh")
    found = {p["url"].removeprefix(site.origin): p for p in gossamer.lines("changes", "--diff")}
    assert {path: page["change"] for path, page in found.items()} == dict.fromkeys(
        changing, "changed"
    ) | {"/gone": "gone", "/denied": "gone", "/login": "gone", "/fresh": "new"} | {
        "/target": "response"
    }
    expected = {
        "/title": ["-title: Old", "+title: New\x1b[2J"],
        "/menu1": [f"-Menu <{site.url()}>", f"+Sale <{site.url()}>"],
        "/target": [f"-location: {site.url('/title')}", f"+location: {site.url('/text')}"],
        "/refresh": [f"-refresh: {site.url('/menu1')}", f"+refresh: {site.url('/menu2')}"],
        "/api": ['-  "price": 1.10', '+  "price": 1.20'],
        "/csv": ["-b,2", "+b,3"],
    }
    assert {path: edits(found[path]["diff"]) for path in expected} == expected
    assert "+body: 2 B" in found["/image"]["diff"] and "+body: " in found["/pdf"]["diff"]
    crawl = api.open(
        gossamer.dir,
        table=gossamer.env.get("GOSSAMER_TABLE"),
        archive=gossamer.env.get("GOSSAMER_ARCHIVE"),
    )
    assert [path for path in changing if crawl.diff(site.url(path)) != found[path]["diff"]] == []
    report = gossamer.run(*MONITOR, status=1).stdout
    assert "+6 euros" in report and "\x1b" not in report and r"New\x1b[2J" in report
    assert f"the same change as {site.url('/menu1')}" in report
    assert report.endswith("1 new, 10 changed, 3 gone, 1 response.\n")

    gossamer.crawl("--refresh")
    done = gossamer.run(*MONITOR)
    assert done.stdout + done.stderr == ""
    for since in ("first", cursor):
        urls = {page.url for page in crawl.diffs(since)}
        assert urls == {page["url"] for page in found.values()}

    site.routes |= {"/denied": html(), "/csv": reply("a,1", type="text/csv")}
    gossamer.crawl("--refresh")
    assert [(page.change, edits(page.diff)[0]) for page in crawl.diffs()] == [
        ("changed", "-b,3"),
        ("new", "-status: 403"),
    ]
    crawl.delete_snapshot("first")
    crawl.prune(keep=1)
    pruned = {page.url: page.change for page in crawl.diffs()}
    assert (
        pruned[site.url("/csv")] == "changed"
        and pruned[site.url("/denied")] == "new"
        and len(pruned) == 2
    )


def test_a_monitor_heeds_selectors_and_tells_an_error_from_a_change(gossamer, serve):
    assert "no crawl" in gossamer.run(*MONITOR, status=2).stderr
    site = serve({"/": [html(more="<p class=ad>One"), html(menu="New", more="<p class=ad>Two")]})
    gossamer.crawl(site.url(), "--drop", ".ad")
    listed = gossamer.run("changes", "--exit-code", "--json", status=1).stdout
    assert json.loads(listed)["change"] == "new"
    assert gossamer.status_without_a_reader(*MONITOR) == 1
    gossamer.crawl("--refresh")
    assert gossamer.run(*MONITOR).stdout == ""
    site.routes["/"] = reply("", 500)
    site.close()
    gossamer.crawl("--refresh", "--max-outage", 0, "--max-time", 0.5, status=1)
    assert "no page has answered" in gossamer.run(*MONITOR, status=2).stderr
    assert "--follow" in gossamer.run(*MONITOR, "--follow", status=2).stderr


def test_long_texts_are_compared_without_aligning_all_lines():
    old = [f"line {n}" for n in range(20_000)]
    one = [*old[:9000], "edited", *old[9001:]]
    assert list(hunks(old, one))[::4] == ["@@ -8998,7 +8998,7 @@", "-line 9000", " line 9003"]
    many = [line + "!" * (n % 2) for n, line in enumerate(old)]
    assert sum(line[0] == "+" for line in hunks(old, many)) == 10_000
