"""Readers give whole answers, and warn of nothing, when a prune runs in the middle of their work."""

import gzip
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.program import Gossamer
from support.server import Site, page, reply

import gossamer as api
from gossamer.jobs.runner import JobWatcher
from gossamer.table.crawl_storage import CrawlStorage

PATHS = [f"/{n}" for n in range(60)]
PRUNING_JOB = """
import os, gossamer
def editions(page):
    if not os.path.exists("pruned"):
        open("pruned", "w")
        assert gossamer.open("crawl").prune(keep=1).captures
    return {"title": page.title}
"""


def edition(request):
    """Most pages change, so that a prune keeps a few records of the first segment."""
    number = request.attempt if int(request.path[1:]) % 10 else 0
    words = random.Random(f"{request.path} {number}").randbytes(4000).hex(" ", 4)
    return reply(f"<title>Edition {number}</title><p>{words}")


@pytest.fixture(scope="module")
def recrawled(tmp_path_factory):
    program = Gossamer(tmp_path_factory.mktemp("recrawled"), may_fork=True)
    site = Site({"/": page(*PATHS), **dict.fromkeys(PATHS, edition)})
    try:
        program.crawl(site.url())
        program.crawl("--refresh")
    finally:
        site.close()
    return program.dir


@pytest.fixture
def crawl(recrawled, gossamer, caplog):
    shutil.copytree(recrawled, gossamer.dir)
    yield api.open(gossamer.dir)
    assert not caplog.get_records("call")


def test_a_query_builds_again_the_text_that_a_prune_drops_under_it(crawl, gossamer):
    class PrunesOnce(JobWatcher):
        removed = 0

        def progress(self, name, done, total):
            self.removed = self.removed or crawl.prune(keep=1).captures

    watched = api.Crawl(CrawlStorage(str(gossamer.dir)), watcher := PrunesOnce())
    assert watched.sql("select count(*), count(text) from pages").fetchall() == [(61, 61)]
    assert watcher.removed == 54 + 1  # the pages that changed, and robots.txt


def test_results_and_pages_are_still_read_after_a_prune(crawl, gossamer):
    result, pages = crawl.sql("select text from pages"), crawl.pages()
    first = next(pages)
    crawl.prune(keep=1)
    assert not list(gossamer.dir.glob("parquet/pages/*"))
    assert sorted(text for (text,) in result.fetchall()) == sorted(p.text for p in [first, *pages])


def test_a_snapshots_captures_are_found_where_a_prune_has_moved_them(crawl, gossamer):
    crawl.snapshot("now")
    query = 'select url, warc_file, "offset", length from captures'
    crawl.sql(query, at="now").fetchall()
    cache = (gossamer.dir / "cache").rename(gossamer.home / "kept")
    crawl.prune(keep=1)
    cache.rename(gossamer.dir / "cache")  # as a prune of fewer captures leaves it
    for url, path, offset, length in crawl.sql(query, at="now").fetchall():
        member = (gossamer.dir / path).read_bytes()[offset : offset + length]
        assert f"WARC-Target-URI: {url}\r\n".encode() in gzip.decompress(member)


def test_an_export_follows_the_records_that_a_prune_moves(crawl, gossamer):
    os.mkfifo(pipe := gossamer.home / "pipe")
    with ThreadPoolExecutor(1) as thread:
        export = thread.submit(crawl.export, "warc", pipe)
        with pipe.open("rb", buffering=0) as file:
            start = file.read(1)  # the export now waits, long before the end of the first segment
            crawl.prune(keep=1)
            exported = gzip.decompress(start + file.read())
    assert export.result().left_out == 0
    for record in gossamer.records("request", "response", "revisit"):
        assert record.rec_headers["WARC-Record-ID"].encode() in exported


def test_a_map_job_follows_them_too(crawl, gossamer):
    (gossamer.home / "job.py").write_text(PRUNING_JOB)
    assert gossamer.json("map", "job.py:editions", "--workers", 1)["errors"] == 0
    assert crawl.sql("select count(*) from editions").fetchall() == [(61,)]
