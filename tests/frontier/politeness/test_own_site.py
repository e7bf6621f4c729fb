"""--ignore lets an owner crawl a site that turns robots away, and nobody else's."""

import gzip
import shlex
from itertools import pairwise

import pytest
from support.apps import gitweb
from support.server import links, page, redirect, reply, text

import gossamer as api

CLOSED = text("User-agent: *\nDisallow: /")
BOTH = ("--ignore", "robots", "--ignore", "nofollow")
ITEMS = [f"/item/{name}" for name in ("anvil", "bell", "crate", "drum")]


def nofollow(*hrefs):
    return reply(b"<meta name=robots content=nofollow>" + links(*hrefs))


def leaf(request):
    return reply(f"<p>All about {request.path}")


def warcinfos(gossamer):
    return [record.content_stream().read().decode() for record in gossamer.records("warcinfo")]


def test_gitweb_is_crawled_by_its_owner(gossamer):
    with gitweb() as app:
        gossamer.crawl(app.seed)
        assert app.missing() == app.wanted
        gossamer.crawl("--ignore", "nofollow", "--max-depth", 1, "--include", "a=commit;")
        assert app.missing() == []
        assert [request.url for request in app.log].count(app.seed) == 1


def test_the_advice_leads_an_owner_through_robots_txt_and_nofollow(
    gossamer, serve, on_either_table
):
    site = serve({"/robots.txt": CLOSED, "/": nofollow(*ITEMS), "*": leaf})
    first = gossamer.crawl(site.url(), status=1)
    assert "If the site is yours" in first.stdout and "Ignoring" not in first.stderr
    assert "robots.txt" in gossamer.why(site.url("/unlinked"))["detail"]
    for cause in ("robots", "nofollow"):
        [advice] = gossamer.json("status")["advice"]
        assert advice["cause"] == cause
        done = gossamer.crawl(*shlex.split(advice["flag"]))
    assert "Ignoring nofollow and robots.txt on the seeds' hosts" in done.stderr
    assert sorted(site.paths) == ["/", *ITEMS]
    assert gossamer.json("status")["outcome"] == "complete"
    assert gossamer.why(site.url(ITEMS[0]))["state"] == "fetched"
    assert "robots.txt" not in gossamer.why(site.url("/unlinked"))["detail"]

    obeying, *_, ignoring = warcinfos(gossamer)
    assert "robots: obey" in obeying and "ignored" not in obeying
    assert "robots: ignore" in ignoring and "ignored-on-seed-hosts: nofollow, robots" in ignoring

    assert "Ignoring" not in gossamer.crawl("--ignore", "").stderr
    assert "robots.txt" in gossamer.why(site.url("/unlinked"))["detail"]
    gossamer.run("export", "warc", "-o", "all.warc.gz")
    exported = gzip.decompress((gossamer.home / "all.warc.gz").read_bytes())
    assert b"ignored-on-seed-hosts: nofollow, robots" in exported


def test_other_hosts_are_still_obeyed_even_after_a_seeds_redirect(gossamer, serve):
    rules = text("User-agent: *\nDisallow: /secret")
    routes = {"/robots.txt": rules, "/": page("/secret", "/open"), "/open": nofollow("/behind")}
    own, redirected_to = serve(routes | {"*": leaf}), serve(routes)
    neighbour = serve(routes, address=own.address)
    own.routes |= {
        "/": page("/secret", "/open", neighbour.url()),
        "/away": redirect(redirected_to.url()),
    }
    seeds = own.url(), own.url("/away")
    # The second run loads the sites from the table, where the redirect has joined the scope.
    gossamer.crawl(*seeds, "--scope", "domain", "--allow-private")
    gossamer.crawl(*BOTH)
    assert sorted(own.paths) == ["/", "/away", "/behind", "/open", "/secret"]
    for other in (neighbour, redirected_to):
        assert sorted(other.paths) == ["/", "/open"]
        assert gossamer.why(other.url("/secret"))["reason"] == "robots"
        assert gossamer.why(other.url("/behind"))["reason"] == "nofollow"
        assert "robots.txt" in gossamer.why(other.url("/secret/unlinked"))["detail"]

    gossamer.run("add", neighbour.url())
    gossamer.crawl()
    assert sorted(neighbour.paths) == ["/", "/behind", "/open", "/secret"]
    assert sorted(redirected_to.paths) == ["/", "/open"]


def test_crawl_delay_holds_when_a_settings_file_ignores_robots_txt(gossamer, serve):
    rules = text("User-agent: *\nCrawl-delay: 0.2\nDisallow: /")
    site = serve(
        {"/robots.txt": rules, "/": page(*ITEMS[:2], "/no"), "/no": nofollow("/x"), "*": leaf}
    )
    (gossamer.home / "own.toml").write_text('ignore = ["robots"]')
    assert (
        "Ignoring robots.txt on"
        in gossamer.crawl(site.url(), "--config", "own.toml", "--quiet").stderr
    )
    assert sorted(site.paths) == ["/", *ITEMS[:2], "/no"]
    assert min(b.time - a.time for a, b in pairwise(site.log[1:])) > 0.19


def test_a_broken_robots_txt_does_not_keep_the_owner_out(gossamer, serve):
    site = serve({"/robots.txt": [text("", 500), CLOSED], "/": page("/a"), "/a": page("/b")})
    gossamer.crawl(site.url(), "--ignore", "robots", "--max-pages", 2)
    assert site.paths == ["/", "/a"]
    gossamer.crawl("--ignore", "", "--max-pages", "none")
    assert site.paths == ["/", "/a"] and gossamer.why(site.url("/b"))["reason"] == "robots"


def test_python_ignores_the_nofollow_of_a_page_and_of_its_feed(tmp_path, serve):
    site = serve({"/": nofollow("/feed"), "*": leaf})
    feed = f"<rss><channel><item><link>{site.url('/post')}</link></item></channel></rss>"
    site.routes["/feed"] = reply(feed, 200, "X-Robots-Tag: nofollow", type="application/rss+xml")
    api.crawl(site.url(), tmp_path / "crawl", delay=0, ignore="nofollow", proxy="none")
    assert site.paths == ["/", "/feed", "/post"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--ignore", "robots", "--scope", "web"), "cannot go with --scope web"),
        (("--ignore", "noindex"), "is not one of nofollow, robots"),
    ],
)
def test_bad_usage_sends_nothing(gossamer, serve, flags, message):
    site = serve({"/": page()})
    assert message in gossamer.crawl(site.url(), *flags, status=2).stderr
    assert not site.log and not gossamer.dir.exists()


def test_a_stored_crawl_that_ignores_cannot_be_widened_to_the_web(gossamer, serve):
    gossamer.crawl(serve({"/": page()}).url(), "--ignore", "nofollow")
    assert "--ignore ''" in gossamer.crawl("--scope", "web", status=2).stderr
    gossamer.crawl("--scope", "web", "--ignore", "")
