"""A refresh reports every edit and no noise, and all reports agree."""

import gzip
import json
import random
import re
import secrets
import time
from base64 import b64encode
from itertools import pairwise
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest
from support import released
from support.apps import PASSWORD, USER, mediawiki, wordpress
from support.apps.gitea import forge
from support.apps.serving import prose, titles
from support.browser import browser_path
from support.program import wait_for
from support.server import links, reply

NOINDEX = "X-Robots-Tag: noindex"


def refresh(gossamer, *words):
    """The changed pages with their diffs, on which the summary and the feed must agree."""
    cursor = gossamer.lines("changes")[-1]["cursor"]
    summary = gossamer.crawl("--refresh", *words).stdout
    feed = gossamer.lines("changes", "--since", cursor)
    listed = gossamer.lines("changes", "--diff")
    assert sorted((c["url"], c["change"]) for c in feed) == [
        (c["url"], c["change"]) for c in listed
    ]
    diffs = {page["url"]: page["diff"] for page in listed if page["change"] == "changed"}
    assert f" {len(diffs)} changed" in summary
    return diffs


def added(diff):
    return [line[1:] for line in diff.split("\n")[2:] if line.startswith("+")]


def shop(serve, count):
    """Each page has a token, a counter, the time and a random choice of other products."""
    prices, names = dict.fromkeys(range(count), 5), titles(500)

    def product(number):
        return lambda request: reply(
            f"<h1>{names[number]}</h1><p>{prose(number)}<p>Price: {prices[number]} euros"
            f"<p><a href='mailto:shop@example.org?subject={secrets.token_hex(12)}'>Ask</a>"
            "<h2>Others also bought</h2><ul>"
            + "".join(f"<li>{name}" for name in random.sample(names, 3))
            + f"</ul><footer>{len(site.log)} visits, at {time.strftime('%H:%M:%S')}</footer>"
        )

    routes = {f"/{number}": product(number) for number in prices}
    site = serve(routes | {"/": reply(links(*routes))})
    return site, prices


@pytest.mark.usefixtures("on_either_table")
def test_a_sites_noise_is_learned_once_and_hides_no_edit(gossamer, serve):
    site, prices = shop(serve, 40)
    gossamer.crawl(site.url())
    site.log.clear()
    assert refresh(gossamer, "--delay", 0.02) == {}
    assert len(site.paths) <= 41 + 4
    assert min(b.time - a.time for a, b in pairwise(site.log)) > 0.019
    assert gossamer.run("diff", site.url("/7")).stdout == ""

    site.log.clear()
    prices[7] = 6
    (diff,) = refresh(gossamer).values()
    assert added(diff) == ["Price: 6 euros"]
    assert len(site.paths) == 41 + 1
    assert refresh(gossamer) == {}
    assert added(gossamer.run("diff", site.url("/7")).stdout) == ["Price: 6 euros"]


def test_a_killed_refresh_reports_each_edit_once(gossamer, serve):
    site, prices = shop(serve, 40)
    gossamer.crawl(site.url())
    site.log.clear()
    prices.update(dict.fromkeys(range(0, 40, 4), 6))
    process = gossamer.start("crawl", "--refresh", "--delay", 0.04)
    wait_for(lambda: len(site.paths) > 30, process)
    process.kill()
    process.wait()
    gossamer.crawl("--refresh")
    changed = [c["url"] for c in gossamer.lines("changes") if c["change"] == "changed"]
    assert sorted(changed) == sorted(site.url(f"/{number}") for number in range(0, 40, 4))


def test_a_second_fetch_that_fails_or_lags_loses_no_edit(gossamer, serve):
    old, new = (reply(f"<h1>Oar</h1><p>It costs {n} euros today.") for n in (5, 6))
    seconds = {
        "/missing": reply("", 404),
        "/busy": reply("", 429, "Retry-After: 0"),
        "/closed": reply("<p>Back soon"),
        "/lagging": old,
    }
    site = serve({path: [old, new, second, new] for path, second in seconds.items()})
    gossamer.crawl(*map(site.url, seconds))
    assert set(refresh(gossamer)) == set(map(site.url, ("/missing", "/busy", "/closed")))
    assert set(refresh(gossamer)) == {site.url("/lagging")}


def test_a_new_robots_header_is_a_change_even_with_the_same_body(gossamer, serve):
    headers = []

    def validating(request):
        if request.header("If-None-Match"):
            return reply("", 304, *headers)
        return reply("<p>Same", 200, 'ETag: "1"', *headers)

    site = serve({"/plain": lambda _: reply("<p>Same", 200, *headers), "/etag": validating})
    gossamer.crawl(site.url("/plain"), site.url("/etag"))
    headers.append(NOINDEX)
    assert list(map(added, refresh(gossamer).values())) == [["robots: noindex"]] * 2
    site.log.clear()
    assert refresh(gossamer) == {} and len(site.paths) == 2


def test_an_edit_past_the_limit_on_decoding_is_reported(gossamer, serve):
    def log(last):
        body = gzip.compress(b"a line of a log\n" * (65 << 16) + last, 1, mtime=0)
        return reply(body, 200, "Content-Encoding: gzip", type="text/plain")

    gossamer.crawl(serve({"/": [log(b"one"), log(b"two")]}).url())
    (diff,) = refresh(gossamer).values()
    assert added(diff)[0].startswith("body: ")


def test_what_scripts_draw_is_judged_in_the_same_way(gossamer, serve):
    def app(price):
        drawn = f"'<p>Price: {price}</p><p>Lucky number: ' + Math.random()"
        return reply(f"<body><script>document.body.innerHTML = {drawn}</script>")

    browser_path()
    site = serve({"/": app(5)})
    gossamer.crawl(site.url(), "--render", "always")
    assert refresh(gossamer) == {}
    site.routes["/"] = app(6)
    assert list(map(added, refresh(gossamer).values())) == [["Price: 6"]]


@pytest.mark.parametrize("format_number", released.FORMATS)
def test_the_first_refresh_of_a_released_crawl_reports_only_the_edit(gossamer, format_number):
    released.install(format_number, gossamer)
    with released.serve(format_number) as site:
        for path, answer in site.routes.items():
            head, _, body = answer.partition(b"\r\n\r\n")
            if b" 200 " in head and b"text/html" in head:
                site.routes[path] = reply(body.replace(b"never", b"seldom") + b"<!-- new bytes -->")
        diffs = refresh(gossamer, "--max-pages", "none", "--render", "off")
    assert list(diffs) == [site.url("/docs/same")]


def send(url, data, **headers):
    with urlopen(Request(url, data.encode(), headers)) as response:
        return response.read()


def edit_issue(app, url, text):
    login = b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
    api = url.replace(app.url, f"{app.url}/api/v1/repos")
    send(f"{api}/comments", json.dumps({"body": text}), **headers)


def edit_article(app, url, text):
    fields = {"title": url.rpartition("/")[2], "prependtext": f"{text}\n\n", "token": "+\\"}
    assert b"Success" in send(f"{app.url}/api.php?action=edit&format=json", urlencode(fields))


APPLICATIONS = {
    "gitea": (
        lambda: forge(private=False),
        r"/boats/(issues(/\d+)?|wiki/\w+|src/branch.*)?$",
        edit_issue,
    ),
    "mediawiki": (mediawiki, r"index\.php/[^:]*$|Category:\w+$|RecentChanges$", edit_article),
    "wordpress": (wordpress, r"/$", lambda app, url, text: app.edit(url, text)),
}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_a_real_application_is_quiet_until_it_is_edited(gossamer, name):
    start, included, edit = APPLICATIONS[name]
    with start() as app:
        gossamer.crawl(app.seed, "--scope", "host", "--include", included)
        urls = {request.url for request in app.log}
        app.log.clear()
        assert refresh(gossamer) == {}
        assert len(app.log) <= 1.1 * len(urls)

        edited = [url for url in app.wanted if not re.search("/(src|wiki)/", url)][:2]
        for url in edited:
            edit(app, url, "Zebras are welcome.")
        diffs = refresh(gossamer)
    assert all("Zebras are welcome." in "".join(added(diffs.pop(url))) for url in edited)
    # The others are lists, which show the new text or name the edited pages.
    names = [url.strip("/").rpartition("/")[2] for url in edited]
    assert all("Zebras" in diff or any(n in diff for n in names) for diff in diffs.values())
    assert not set(diffs) & set(app.wanted)
