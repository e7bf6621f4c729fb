"""A slow hook is only slow, and one that hangs or crashes costs one URL."""

import os
import signal
from itertools import pairwise

import psutil
import pytest
from support.browser import browser_path, data, scripted
from support.program import wait_for
from support.server import page, reply, star, urlset

HANGS = {
    "accept_url": "def accept_url(url): return not url.endswith('/0') or time.sleep(999)",
    "score_link": "def score_link(link):\n    while link.url.endswith('/1'): pass",
    # No other thread can run while this expression backtracks.
    "change_request": "def change_request(r): r.url.endswith('/2') and re.match('(a+)+b', 'a' * 99)",
    "find_links": "def find_links(page):\n    if page.url.endswith('/3'): time.sleep(999)",
    "extract": "def extract(page): return os.abort() if page.url.endswith('/4') else {'n': 1}",
}


def plugin(gossamer, *functions):
    (gossamer.home / "hooks.py").write_text("\n".join(("import os, re, time", *functions)))
    return "--plugin", "hooks.py"


def test_a_page_whose_links_take_longer_than_a_lease_is_crawled_by_one_worker(gossamer, serve):
    site = serve(star(200))
    slow = "def accept_url(url): time.sleep(0.05); return not url.endswith('7')"
    done = gossamer.crawl(site.url(), *plugin(gossamer, slow))
    assert sorted(site.paths) == sorted(path for path in site.routes if not path.endswith("7"))
    assert "worker" not in done.stderr.replace("1 worker", "")


def test_each_hook_that_hangs_or_crashes_costs_one_url_and_is_named(gossamer, serve):
    site = serve({**star(6), "/5": page("/0")})
    done = gossamer.crawl(site.url(), *plugin(gossamer, *HANGS.values()), "--hook-timeout", 1)
    assert sorted(site.paths) == ["/", "/1", "/3", "/4", "/5"]
    assert gossamer.sql("select url from items order by url") == [
        (site.url(path),) for path in ("/", "/1", "/5")
    ]
    for number, name in enumerate(HANGS):
        assert done.stderr.count(f"{name} in hooks.py failed on {site.url(f'/{number}')}:") == 1
    assert "accept_url in hooks.py did not return" in gossamer.run("why", site.url("/0")).stdout
    assert "extract in hooks.py ended its process" in gossamer.run("why", site.url("/4")).stdout


@pytest.mark.parametrize("hook", ["accept_url", "score_link"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_while_a_hook_hangs_loses_no_link_and_leaves_no_process(gossamer, serve, hook, stop):
    site = serve(star(50))
    waits = f"""def {hook}(it):
    if getattr(it, 'url', it).endswith('/40') and not os.path.exists('pid'):
        open('pid', 'w').write(str(os.getpid())); time.sleep(999)
    return True"""
    flags, pid = plugin(gossamer, waits), gossamer.home / "pid"
    process = gossamer.start("crawl", site.url(), "--delay", 0, *flags)
    wait_for(lambda: pid.exists() and pid.read_text(), process)
    wait_for(lambda: gossamer.sql("select count(*) from pages") != [(0,)], process)
    hooks = psutil.Process(int(pid.read_text()))
    if stop == signal.SIGKILL:
        os.kill(hooks.ppid(), stop)
        assert process.wait(60) == 0
    else:
        process.send_signal(stop)
        assert process.wait(20) == 130
        gossamer.crawl(*flags)
    assert set(site.paths) == set(site.routes) and site.paths.count("/") == 1
    assert not hooks.is_running() or hooks.status() == psutil.STATUS_ZOMBIE


def test_links_from_sitemaps_and_other_sites_are_judged_before_any_request(gossamer, serve):
    other = serve({"/": page(), "/yes": page(), "/no": page()})
    site = serve({"/": page(other.url("/yes"), other.url("/no")), "/listed": page()})
    site.routes["/sitemap.xml"] = reply(
        urlset(site.url("/listed"), site.url("/no")), type="text/xml"
    )
    slow = "def accept_url(url): time.sleep(0.2); return not url.endswith('/no')"
    gossamer.crawl(site.url(), other.url(), "--workers", 2, *plugin(gossamer, slow))
    assert "/listed" in site.paths and "/yes" in other.paths
    assert "/no" not in site.paths + other.paths
    assert (
        gossamer.why(other.url("/no"))["reason"]
        == gossamer.why(site.url("/no"))["reason"]
        == "hook"
    )
    gossamer.crawl("--plugin", "none")
    assert "/no" in site.paths and "/no" in other.paths


def test_requests_keep_their_gap_when_a_hook_holds_one_back(gossamer, serve):
    site = serve(star(4))
    slow = "def change_request(request): time.sleep(request.url.endswith('/0'))"
    gossamer.run("crawl", site.url(), "--delay", 0.25, "--per-host", 4, *plugin(gossamer, slow))
    times = sorted(request.time for request in site.log)
    assert len(times) > 4 and min(b - a for a, b in pairwise(times)) > 0.2


def test_a_plugin_may_use_what_only_its_own_thread_can(gossamer, serve):
    site = serve(star(2))
    source = "import sqlite3\ndb = sqlite3.connect(':memory:')"
    accept = "def accept_url(url): return db.execute('select 1').fetchone()"
    extract = "def extract(page): return {'n': db.execute('select 1').fetchone()[0]}"
    gossamer.crawl(site.url(), *plugin(gossamer, source, accept, extract))
    assert gossamer.sql("select sum(n) from items") == [(3,)]


def test_a_page_too_large_for_memory_reaches_the_hooks_whole(gossamer, serve):
    site = serve({"/": reply(b"<p>" + b"word " * 600_000)})
    gossamer.crawl(site.url(), *plugin(gossamer, "def extract(page): return {'n': len(page.body)}"))
    assert gossamer.sql("select n from items") == [(3_000_003,)]


def test_a_rendered_pages_requests_wait_for_the_hooks(gossamer, serve):
    home = scripted('load("/no").catch(() => load("/menu")).then(link)')
    site = serve({"/": home, "/menu": data("/drawn"), "/drawn": reply("<p>End")})
    accept = "def accept_url(url): time.sleep(0.3); return not url.endswith('/no')"
    flags = plugin(gossamer, accept, "def extract(page): return {'drawn': page.rendered}")
    gossamer.crawl(site.url(), "--render", "always", "--browser", browser_path(), *flags)
    assert site.paths == ["/", "/menu", "/drawn"]
    assert gossamer.sql("select drawn from items") == [(True,), (True,)]
