"""Referer, Accept-Language and Retry-After."""

import pytest
from support.frontier import OfflineWorker
from support.program import wait_for
from support.server import page, redirect, reply, star

from gossamer.fetch.head import parse_head
from gossamer.model.urls import Flag


def test_a_referer_is_sent_as_a_browser_would_also_after_a_restart(
    gossamer, serve, on_either_table
):
    other = serve({"*": page()})
    site = serve(
        {"/?key=1": page("/a", "/old", other.url("/x")), "/old": redirect("/new"), "*": page()}
    )
    flags = ("--scope", "web", "--allow-private")
    gossamer.crawl(site.url("/?key=1"), *flags, "--max-pages", 1)
    gossamer.crawl("--max-pages", "none")
    assert {r.path: r.header("Referer") for r in site.log + other.log} == {
        "/robots.txt": None,
        "/?key=1": None,
        **dict.fromkeys(("/a", "/old", "/new"), site.url("/?key=1")),
        "/x": site.url(),
    }
    assert all(r.header("Accept-Language").startswith("en") for r in site.log)


def test_the_users_own_headers_win(gossamer, serve):
    site = serve(star(1))
    gossamer.crawl(
        site.url(), "--header", "referer: http://a.org/", "--header", "accept-language: de"
    )
    assert all(r.head.lower().count("referer:") == 1 for r in site.log)
    assert {(r.header("Referer"), r.header("Accept-Language")) for r in site.log} == {
        ("http://a.org/", "de")
    }


@pytest.mark.parametrize(
    ("source", "address", "target", "expected"),
    [
        ("https://a.org/p?q", "93.184.215.14", "https://b.org/", "https://a.org/"),
        ("https://a.org/p?q", "93.184.215.14", "http://b.org/", ""),
        ("http://a.org/p?q", "93.184.215.14", "http://a.org.b.org/", "http://a.org/"),
        ("http://intranet.org/p?q", "10.0.0.1", "http://b.org/", ""),
    ],
)
def test_another_origin_learns_at_most_a_public_origin(source, address, target, expected):
    from gossamer.web.rules.referer import referer_for

    worker = OfflineWorker(scope="web")
    [host] = worker.lease(source).hosts
    host.address.current = address
    worker.fetch(target)
    [[link]] = worker.checkpoint().outgoing.values()
    is_public = bool(link.flags & Flag.PUBLIC_PARENT)
    assert referer_for(target[:-1], link.referer, may_name_source=is_public) == expected


NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("status", "value", "wait"),
    [
        (404, "86400", None),
        (301, "5", None),
        (403, "86400", 60),
        (500, "86400", 60),
        (503, "120", 120),
        (503, "999999999", 86400),
        (429, str(NOW + 7), 7),
        (429, str((NOW + 7) * 1000), 7),
        (429, str(NOW - 7), 0),
        (429, "Fri, 31 Dec 2083 00:00:00 GMT", 86400),
    ],
)
def test_retry_after_counts_only_where_it_makes_sense_and_within_bounds(status, value, wait):
    head = parse_head(reply("", status, f"Retry-After: {value}"))
    assert head.retry_after(NOW) == wait


def test_site_resume_ends_a_long_wait_also_in_a_running_crawl(gossamer, serve):
    waits = [reply("", 429, f"Retry-After: {seconds}") for seconds in (50_000, 3000)]
    site = serve({"/": [*waits, page()]})
    gossamer.crawl(site.url(), status=1)
    gossamer.run("site", "resume", site.address)
    crawl = gossamer.start("crawl")
    wait_for(lambda: gossamer.why(site.url())["attempts"] == 2, crawl)
    gossamer.run("site", "resume", site.address)
    assert crawl.wait(timeout=60) == 0 and site.paths == ["/"] * 3
