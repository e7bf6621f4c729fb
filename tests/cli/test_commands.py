import os
import pty
import subprocess
from contextlib import suppress

import pytest
from support.program import COMMAND
from support.server import page, redirect, reply, star, text

pytestmark = pytest.mark.cold_start


def test_why_explains_each_kind_of_outcome(gossamer, serve):
    site = serve(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /d/no"),
            "/d/": page("no", "404", "r", "a", "/out", "http://elsewhere.example/"),
            "/d/r": redirect("/d/a"),
            "/d/a": page(),
        }
    )
    gossamer.crawl(site.url("/d/"))
    stories = {
        "/d/": ["fetched at", "HTTP 200", "a seed"],
        "/d/a": [f"linked from {site.url('/d/')}"],
        "/d/r": [f"redirects to {site.url('/d/a')}"],
        "/d/no": ["refused (robots)", "line 2: Disallow: /d/no"],
        "/d/404": ["failed (http): HTTP 404", "1 attempt"],
        "/out": ["refused (scope)", "linked from"],
        "/d/nothing": ["never linked", "would be refused (robots.txt line 2"],
    }
    for path, phrases in stories.items():
        told = gossamer.run("why", site.url(path)).stdout
        assert all(phrase in told for phrase in phrases), told
    assert gossamer.why("http://elsewhere.example/")["reason"] == "scope"
    assert gossamer.run("get", site.url("/d/r"), "--headers").stdout.startswith("HTTP/1.1 301")
    assert "Disallow" in gossamer.run("get", site.url("/d/no"), status=1).stderr


def test_check_finds_a_damaged_and_a_missing_file(gossamer, serve):
    gossamer.crawl("--seeds", "-", input=serve(star(3)).url())
    [warc] = gossamer.warcs
    data = bytearray(warc.read_bytes())
    data[-40] ^= 1
    warc.write_bytes(data)
    assert len(gossamer.json("check", status=1)["faults"]) == 1
    warc.unlink()
    assert "no such file" in gossamer.run("check", status=1).stdout
    assert gossamer.status_without_a_reader("check") == 1


def test_seeds_of_another_crawl_are_refused(gossamer, serve):
    gossamer.crawl(serve(star(0)).url())
    other = serve(star(0))
    assert "--dir" in gossamer.crawl(other.url(), status=2).stderr and not other.log


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("crawl", "give a URL"),
        ("crawl htp://localhost", "not an http(s) URL"),
        ("crawl localhost --max-page 3", '"--max-pages"'),
        ("crawl localhost --max-pages 0", "more than 0"),
        ("crawl localhost --include (", "regular expression"),
        ("crawl localhost --ca-file none.pem", "--ca-file"),
        ("crawl localhost --proxy ftp://localhost", "--proxy"),
        ("crawl --seeds none.txt", "no such file"),
    ],
)
def test_bad_usage_is_named_and_leaves_nothing_behind(gossamer, words, message):
    assert message in gossamer.run(*words.split(), status=2).stderr
    assert not gossamer.dir.exists()


def test_a_missing_or_damaged_table_gets_a_message(gossamer):
    assert "no crawl in" in gossamer.run("status", status=1).stderr
    gossamer.dir.mkdir()
    (gossamer.dir / "table.sqlite").write_text("not a table " * 99)
    assert (
        gossamer.run("status", status=1).stderr
        == "gossamer: crawl/table.sqlite: file is not a database\n"
    )


def test_demo(gossamer):
    assert (
        "Complete: 200 pages from 5 sites"
        in gossamer.run("demo", "--sites", 5, "--pages", 200, "--dir", "crawl").stdout
    )
    gossamer.run("check")


def on_a_terminal(gossamer, *words):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *words],
        cwd=gossamer.home,
        env=gossamer.env | {"TERM": "xterm"},
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while data := os.read(ours, 65536):
            shown += data
    os.close(ours)
    assert process.wait() == 0
    return shown.decode()


def test_a_terminal_gets_live_progress_and_no_crawled_escape(gossamer, serve):
    site = serve({**star(4), "/0": reply("\x1b]0;title\x07")})
    shown = on_a_terminal(gossamer, "crawl", site.url(), "--delay", "0.3")
    assert "pages/s" in shown and "waiting for" in shown
    assert on_a_terminal(gossamer, "get", site.url("/0")).strip() == "\\x1b]0;title\\x07"
