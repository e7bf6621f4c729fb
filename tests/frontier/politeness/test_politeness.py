"""Every limit is judged from the server's log."""

import os
import signal
import sqlite3
import time
from contextlib import closing
from email.utils import formatdate

import pytest
from support.program import wait_for
from support.server import HANG_UP, links, page, reply, shortest_gap, star, text

SLACK = 0.03  # between our clock and the request's arrival, on a busy machine


def slowly(seconds):
    return lambda request: time.sleep(seconds) or page()


def most_at_once(site):
    return max(sum(other.time <= r.time < other.ended for other in site.log) for r in site.log)


def test_the_default_is_half_a_second_on_one_connection(gossamer, serve):
    site = serve(star(4))
    gossamer.run("crawl", site.url(), "--contact", "crawls@example.org")
    assert len(site.paths) == 5 and shortest_gap(site) > 0.5 - SLACK
    assert site.log[0].path == "/robots.txt" and {r.connection for r in site.log} == {0}
    assert site.log[0].header("user-agent").startswith("Gossamer/")
    assert "crawls@example.org" in site.log[0].header("user-agent")


@pytest.mark.parametrize("per_host", [1, 3])
def test_per_host_holds_without_a_delay(gossamer, serve, per_host):
    site = serve({"/": star(9)["/"], "*": slowly(0.2)})
    gossamer.crawl(site.url(), "--per-host", per_host)
    assert most_at_once(site) == per_host


def test_a_slow_server_gets_a_longer_delay(gossamer, serve):
    site = serve({"/": page("/a", "/b"), "*": slowly(0.5)})
    gossamer.run("crawl", site.url(), "--delay", 0.05)
    assert site.log[-1].time - site.log[-2].ended > 0.5 - SLACK


def test_host_domain_and_ip_limits_hold_together_across_workers(gossamer, serve, names):
    hosts = ["a.one.org", "b.one.org", "c.one.org", "two.org", "three.org", "four.org"]
    sites = [serve(star(4), address="127.4.0.1", name=host) for host in hosts]
    names.table = dict.fromkeys(hosts, "127.4.0.1")
    limits = ("--delay", 0.4, "--domain-delay", 0.25, "--ip-delay", 0.12)
    gossamer.run(
        "crawl", *(site.url() for site in sites), *limits, "--workers", 2, "--dns", names.address
    )
    assert len(gossamer.warcs) == 2 and all(len(site.paths) == 5 for site in sites)
    assert min(map(shortest_gap, sites)) > 0.4 - SLACK
    assert shortest_gap(*sites[:3]) > 0.25 - SLACK
    assert shortest_gap(*sites) > 0.12 - SLACK


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_crawl_delay_holds_across_a_restart(gossamer, serve, stop):
    site = serve({**star(2), "/robots.txt": text("User-agent: *\nCrawl-delay: 2.5")})
    crawl = gossamer.start("crawl", site.url(), "--delay", 0)
    wait_for(lambda: site.paths, crawl)
    os.killpg(crawl.pid, stop)
    crawl.wait()
    gossamer.crawl()
    assert set(site.paths) == {"/", "/0", "/1"} and shortest_gap(site) > 2.5 - SLACK


@pytest.mark.parametrize(
    "form", [lambda: "4", lambda: formatdate(time.time() + 5, usegmt=True)], ids=["seconds", "date"]
)
def test_retry_after_holds_across_a_kill(gossamer, serve, form):
    site = serve({"/": [lambda r: reply("", 503, f"Retry-After: {form()}"), page()]})
    crawl = gossamer.start("crawl", site.url(), "--delay", 0)
    wait_for(lambda: site.paths and gossamer.why(site.url())["attempts"], crawl)
    os.killpg(crawl.pid, signal.SIGKILL)
    crawl.wait()
    gossamer.crawl()
    assert site.paths == ["/", "/"] and site.log[2].time - site.log[1].time > 4 - SLACK


@pytest.mark.parametrize("answer", [text("", 500), HANG_UP], ids=["5xx", "silence"])
def test_failing_robots_parks_its_host_and_holds_up_no_other(gossamer, serve, answer):
    broken, sound = serve({"/robots.txt": answer, "/": page()}), serve(star(30))
    done = gossamer.crawl(broken.url(), sound.url(), "--workers", 1)
    assert [r.path for r in broken.log] == ["/robots.txt"] * 4 and shortest_gap(broken) > 1 - SLACK
    assert len(sound.paths) == 31 and sound.log[-1].time < broken.log[-1].time
    assert "1 host parked" in done.stdout and "robots.txt" in gossamer.why(broken.url())["detail"]
    broken.routes["/robots.txt"] = text("", 403)
    assert "Complete" in gossamer.crawl().stdout


def test_a_wait_of_days_parks_the_host_even_after_a_restart(gossamer, serve):
    away = serve({"/": reply("", 429, "Retry-After: 200000")})
    slow = serve({"/robots.txt": text("User-agent: *\nCrawl-delay: 99999")})
    for _ in range(2):
        assert "2 hosts parked" in gossamer.crawl(away.url(), slow.url(), status=1).stdout
    assert (away.paths, slow.paths) == (["/"], [])


def test_robots_is_read_again_after_a_day(gossamer, serve):
    site = serve(star(3))
    gossamer.crawl(site.url(), "--max-pages", 1, "--no-sitemaps")
    gossamer.crawl("--max-pages", 2)
    assert len(site.log) == 3
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite")) as db, db:
        db.execute("UPDATE hosts SET robots_at = robots_at - 86401")
    site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /")
    gossamer.crawl("--max-pages", "none")
    assert [r.path for r in site.log[3:]] == ["/robots.txt"]


def test_nofollow_in_a_tag_or_a_header(gossamer, serve):
    site = serve(
        {
            "/": page("/tag", "/header"),
            "/tag": reply(b'<meta name=ROBOTS content="nofollow">' + links("/a")),
            "/header": reply(links("/b"), 200, "X-Robots-Tag: gossamer: none"),
        }
    )
    gossamer.crawl(site.url())
    assert sorted(site.paths) == ["/", "/header", "/tag"]
    assert gossamer.why(site.url("/b"))["reason"] == "nofollow"
