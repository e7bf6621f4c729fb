import gzip
import io
import os
import signal

import pytest
from support.program import wait_for
from support.server import star
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from gossamer.jobs.policy import CheckpointPolicy

LOGGED = """
import os, random, time
def rows(page):
    with open("calls", "a") as log:
        log.write(page.url + "\\n")
    {}
    yield {{"length": len(page.text)}}
    yield {{"length": -1, "extra": page.url[-1]}}
"""


@pytest.fixture
def job(gossamer, serve):
    gossamer.crawl(serve(star(199)).url())

    def write(line="pass"):
        (gossamer.home / "job.py").write_text(LOGGED.format(line))
        (gossamer.home / "calls").write_text("")
        return "map", "job.py:rows"

    return write


def calls(gossamer):
    return len((gossamer.home / "calls").read_text().split())


@pytest.mark.parametrize("mode", ["none", "quarter", "0.01"])
def test_tasks_killed_at_random_give_the_same_rows(gossamer, job, mode):
    gossamer.run(*job())
    undisturbed = gossamer.sql("from rows")
    dies = "if len(page.text) % 25 == 0 and not os.path.exists(mark := page.url.split('/')[-1] + '.died'): open(mark, 'w'); os.kill(os.getpid(), 9)"
    assert gossamer.json(*job(dies), "--checkpoint", mode)["retries"] >= 5
    assert gossamer.sql("from rows") == undisturbed and len(undisturbed) == 400
    assert gossamer.sql("select count(*) from 'crawl/parquet/rows/*.parquet'") == [(400,)]


def test_a_killed_job_resumes_from_its_checkpoints(gossamer, job):
    words = [*job("time.sleep(0.02)"), "--checkpoint", 0.05, "--workers", 1]
    running = gossamer.start(*words)
    wait_for(lambda: calls(gossamer) > 75, running)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    gossamer.run(*words)
    assert calls(gossamer) < 210 and gossamer.sql("select count(*) from rows") == [(400,)]
    assert gossamer.json(*words)["pages"] == 0


def test_a_straggler_is_overtaken_by_its_backup(gossamer, job):
    hangs = "if page.url.endswith('/7') and not os.path.exists('hung'): open('hung', 'w'); time.sleep(500)"
    assert gossamer.json(*job(hangs), "--workers", 2)["backups"] >= 1
    assert gossamer.sql("select count(*) from rows") == [(400,)]


def test_a_page_that_raises_or_kills_its_process_fails_alone(gossamer, job):
    result = gossamer.json(
        *job("1 / (not page.url.endswith('/5')); page.url.endswith('/9') and os.abort()")
    )
    assert {url[-2:]: error[:9] for url, error in result["first_errors"].items()} == {
        "/5": "ZeroDivis",
        "/9": "it killed",
    }
    assert gossamer.sql("select count(*) from rows") == [(396,)]


def test_a_job_that_always_fails_stops_early_with_the_traceback(gossamer, job):
    error = gossamer.run(*job("page.no_such"), status=1).stderr
    assert 'job.py", line 6' in error and "AttributeError" in error and calls(gossamer) < 100


def test_a_change_in_an_imported_file_starts_the_job_afresh(gossamer, job):
    for value in ("1", "'mixed' if url.endswith('/3') else 22"):
        (gossamer.home / "helper.py").write_text(f"def of(url): return {value}")
        gossamer.run(*job("import helper; yield {'v': helper.of(page.url)}; return"))
    assert gossamer.sql("select distinct v from rows order by 1") == [("22",), ("mixed",)]


@pytest.mark.parametrize("form", ["members", "plain", "whole"])
def test_other_peoples_warc_files_are_mapped(gossamer, form):
    writer = WARCWriter(buffer := io.BytesIO(), gzip=form == "members")
    for n in range(700):
        body = b"<title>T%d</title>" % n
        head = StatusAndHeaders("200 OK", [("Transfer-Encoding", "chunked")], "HTTP/1.1")
        payload = io.BytesIO(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
        writer.write_record(
            writer.create_warc_record(f"http://a.test/{n}", "response", payload, http_headers=head)
        )
    data = buffer.getvalue()
    (gossamer.home / "x.warc").write_bytes(gzip.compress(data) if form == "whole" else data)
    (gossamer.home / "job.py").write_text("def titles(page): return page.title")
    gossamer.run("map", "job.py:titles", "--warc", "*.warc")
    assert gossamer.sql("select value from titles") == [(f"T{n}",) for n in range(700)]
    assert "not a WARC" in gossamer.run("map", "job.py:titles", "--warc", "job.py", status=2).stderr
    assert gossamer.sql("select count(*) from titles") == [(700,)]


def test_quarter_checkpoints_come_at_the_quarters():
    checkpoint_policy = CheckpointPolicy.parse("quarter")
    assert [n for n in range(1, 100) if checkpoint_policy.is_due((n - 1) / 100, n / 100, 1e9)] == [
        25,
        50,
        75,
    ]
