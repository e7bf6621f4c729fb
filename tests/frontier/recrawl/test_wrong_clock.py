"""A clock that ran ahead holds nothing up once it is corrected."""

import os
import signal

import pytest
from support.program import Gossamer, wait_for
from support.server import page, reply, star, text

YEAR = 365 * 86400
FOREVER = ("--forever", "--revisit-min", 1, "--revisit-max", 1, "--delay", 0)
# Python runs this at the start of each process. The clock is ahead while the file `ahead` exists.
WRONG_CLOCK = f"""import os, time
right, ahead = time.time, os.path.join(os.path.dirname(__file__), "ahead")
time.time = lambda: right() + {YEAR} * os.path.exists(ahead)
"""


@pytest.fixture
def early(gossamer):
    """The same crawl, in processes that have the wrong clock."""
    (gossamer.home / "sitecustomize.py").write_text(WRONG_CLOCK)
    (gossamer.home / "ahead").touch()
    program = Gossamer(gossamer.home, may_fork=True)
    paths = filter(None, [str(gossamer.home), gossamer.env.get("PYTHONPATH")])
    program.env = gossamer.env | {"PYTHONPATH": os.pathsep.join(paths)}
    yield program
    program.end_all()


def test_an_endless_crawl_goes_on_when_the_clock_is_corrected_under_it(
    on_either_table, early, serve
):
    site = serve(star(2))
    crawl = early.start("crawl", site.url(), *FOREVER)
    wait_for(lambda: site.paths.count("/1") > 1, crawl)
    site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /0")
    (early.home / "ahead").unlink()
    site.log.clear()
    wait_for(lambda: site.paths.count("/1") > 2, crawl, seconds=30)
    assert site.paths.count("/0") <= 1  # one request may have been on its way


def test_a_killed_endless_crawl_resumes_under_the_right_clock(gossamer, early, serve):
    site = serve(star(2))
    crawl = early.start("crawl", site.url(), *FOREVER)
    wait_for(lambda: site.paths.count("/1") > 1, crawl)
    os.killpg(crawl.pid, signal.SIGKILL)
    crawl.communicate()
    site.log.clear()
    crawl = gossamer.start("crawl")
    wait_for(lambda: set(site.paths) == {"/", "/0", "/1"}, crawl, seconds=30)


def test_pages_from_the_future_are_revisited_by_a_later_endless_run(gossamer, early, serve):
    site = serve(star(2))
    early.crawl(site.url())
    gossamer.crawl()
    site.log.clear()
    crawl = gossamer.start("crawl", *FOREVER)
    wait_for(lambda: set(site.paths) == {"/", "/0", "/1"}, crawl, seconds=30)


def test_a_retry_keeps_only_what_was_left_of_its_wait(gossamer, early, serve):
    site = serve({"/": page("/busy"), "/busy": [reply("", 429, "Retry-After: 5"), page()]})
    crawl = early.start("crawl", site.url(), "--delay", 0)
    wait_for(lambda: "/busy" in site.paths, crawl)
    crawl.send_signal(signal.SIGINT)
    crawl.communicate()
    gossamer.crawl("--max-time", 30)
    first, second = (request.time for request in site.log if request.path == "/busy")
    assert second - first > 4.9
