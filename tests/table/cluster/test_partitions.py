"""One site on several workers."""

import json
import os
import signal
import threading
import time
from collections import Counter
from itertools import pairwise

import pytest
from support.large_site import HOOK, LargeSite
from support.program import children, wait_for


class Run:
    """A crawl with a slow hook, and the splits and merges that it has logged."""

    def __init__(self, gossamer, site, *flags):
        (hook := gossamer.home / "slow.py").write_text(HOOK)
        usual = ["--delay", 0, "--per-host", 8, "--plugin", hook, "--log-json", "--scope", "domain"]
        self.process = gossamer.start("crawl", site.url(), *usual, *flags)
        self.events, self.errors, self._site = [], [], site
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stderr:
            event = json.loads(line)["event"] if line.startswith("{") else self.errors.append(line)
            if event in ("split", "merge"):
                self.events.append(event)

    def wait_until_split(self, gossamer):
        wait_for(lambda: "split" in self.events, self.process)
        wait_for(lambda: len(gossamer.sql("select distinct worker from items")) > 1, self.process)

    def finish(self):
        assert self.process.wait(200) == 0
        self._reader.join()
        assert not self.errors


def assert_whole(gossamer, site, pages=None):
    recorded = gossamer.sql("select url from captures where kind = 'page' and status = 200")
    assert len(recorded) == len(set(recorded)) == (pages or site.pages)
    status = gossamer.json("status")
    assert (status["sites"], status["pages"]) == (1, len(recorded))
    assert gossamer.sql("select pages from sites") == [(len(recorded),)]
    assert pages or (status["waiting"], status["outcome"]) == (0, "complete")


@pytest.mark.usefixtures("on_either_table")
def test_a_busy_site_is_shared_within_its_limits(gossamer):
    with LargeSite(pages=2500, latency=0.005) as site:
        limits = ["--max-pages-per-site", 2200, "--segment-time", 1]
        run = Run(gossamer, site, "--workers", 3, "--header", "X-Token: secret", *limits)
        run.wait_until_split(gossamer)
        assert len(gossamer.sql("select site from sites")) == 1
        run.finish()
    assert site.most_in_flight <= 8
    assert all(b"X-Token: secret" in head for head in site.heads.values())
    assert set(site.fetches.values()) == {1}
    assert_whole(gossamer, site, 2200)


def test_the_hosts_of_a_site_are_dealt_out_and_a_new_delay_holds_for_all(gossamer):
    with LargeSite(pages=2000, hosts=300) as site:
        run = Run(gossamer, site, "--workers", 2, "--per-host", 1, "--allow-private")
        run.wait_until_split(gossamer)
        gossamer.run("site", "set", site.name, "--delay", 0.4)
        wait_for(lambda: "merge" in run.events, run.process)
        start = len(site.log)
        wait_for(lambda: len(site.log) > start + 12, run.process)
        times = [hit.time for hit in site.log[start:]]
        assert min(b - a for a, b in pairwise(times)) > 0.1 - 0.02  # a quarter of it, for the site
        gossamer.run("site", "set", site.name, "--delay", 0)
        run.finish()
    assert set(site.fetches.values()) == {1}
    assert (
        len(site.log) == site.pages + 2 * site.hosts + 1
    )  # each host's two files once, and a sitemap
    assert_whole(gossamer, site)


def test_cookies_and_a_pause_from_one_partition_hold_for_all(gossamer):
    def next_page(start):
        site.extra = Once(start)
        wait_for(lambda: site.extra.used_at, run.process)
        return site.extra.used_at

    with LargeSite(pages=1800) as site:
        run = Run(gossamer, site, "--workers", 2)
        run.wait_until_split(gossamer)
        next_page(b"200 OK\r\nSet-Cookie: a=b")
        wait_for(
            lambda: all(b"a=b" in head for head in list(site.heads.values())[-60:]), run.process
        )
        assert run.events == ["split"]
        refused_at = next_page(b"429 Slow down\r\nRetry-After: 5")
        run.finish()
    after = [hit.time - refused_at for hit in site.log if hit.time > refused_at]
    assert not [seconds for seconds in after if 3 < seconds < 4.9] and after[-1] > 5
    assert "merge" in run.events
    assert_whole(gossamer, site)


class Once:
    """Gives the next page another status line."""

    def __init__(self, start):
        self.start, self.used_at = start, None

    def pop(self, page, usual):
        if self.used_at:
            return usual
        self.used_at = time.monotonic()
        return self.start


def test_a_split_site_survives_killed_workers_and_a_killed_crawl(gossamer):
    with LargeSite(pages=2500) as site:
        run = Run(gossamer, site, "--workers", 3)
        run.wait_until_split(gossamer)
        for worker in children(run.process)[-2:]:
            mark = len(site.log)
            os.kill(worker, signal.SIGKILL)
            wait_for(lambda mark=mark: len(site.log) > mark + 200, run.process)
        gossamer.run("snapshot", "split")
        os.killpg(run.process.pid, signal.SIGKILL)
        run.process.wait()
        gossamer.crawl("--workers", 2, "--plugin", gossamer.home / "slow.py")
        assert_whole(gossamer, site)
        assert Counter(site.fetches.values())[1] > 2000
        gossamer.run("rollback", "split")
        gossamer.crawl("--plugin", "none")
        assert_whole(gossamer, site)


def test_a_site_that_its_delay_limits_is_never_split(gossamer):
    with LargeSite(pages=250) as site:
        run = Run(gossamer, site, "--workers", 2, "--delay", 0.005)
        run.finish()
    assert not run.events
    assert len(gossamer.sql("select distinct worker from items")) == 1
