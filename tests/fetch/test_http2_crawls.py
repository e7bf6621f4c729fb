"""Whole crawls over HTTP/2."""

import random
import shutil
import subprocess
from contextlib import closing

import pytest
import trustme
from h2.errors import ErrorCodes
from support.http2 import Http2Site, Nginx, answer, tls_context
from support.outside import program
from support.replay import pywb
from support.server import links, page, reply

AUTHORITY = trustme.CA()
PAGES = {f"/{n}.html": b"<p>" + random.Random(n).randbytes(n**3).hex().encode() for n in range(40)}


@pytest.fixture
def ca_file(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


@pytest.fixture
def nginx(tmp_path):
    """It ends a connection after 7 requests. We reset the streams of the film and the long page."""
    (root := tmp_path / "site").mkdir()
    large = {"/long.html": b"<p>" + b"long " * 2_000_000, "/a.film": bytes(10_000_000)}
    for path, body in (PAGES | large | {"/index.html": links(*large, *PAGES)}).items():
        (root / path[1:]).write_bytes(body)
    directives = "keepalive_requests 7; location ~ 5.html { gzip on; }"
    with closing(Nginx(tmp_path / "nginx", root, AUTHORITY, directives)) as server:
        yield server


def fields(gossamer, name, *kinds):
    return {
        record.rec_headers["WARC-Target-URI"]: record.rec_headers[name]
        for record in gossamer.records(*kinds)
    }


def test_nginx_gives_the_same_digests_over_both_protocols(gossamer, nginx, ca_file):
    flags = (nginx.origin, "--ca-file", ca_file, "--per-host", 8, "--max-body", "1M")
    gossamer.crawl(*flags)
    digests, old_log = fields(gossamer, "WARC-Payload-Digest", "response"), nginx.take_log()
    assert {line[0] for line in old_log} == {"HTTP/1.1"} and len(digests) == len(PAGES) + 3
    assert set(fields(gossamer, "WARC-Protocol", "response").values()) == {None}
    shutil.rmtree(gossamer.dir)

    gossamer.crawl(*flags, "--http2")
    log = nginx.take_log()
    assert fields(gossamer, "WARC-Payload-Digest", "response") == digests
    assert fields(gossamer, "WARC-Truncated", "response")[f"{nginx.origin}/long.html"] == "length"
    assert {line[0] for line in log} == {"HTTP/2.0"}
    assert sorted(line[3] for line in log) == sorted(line[3] for line in old_log)
    assert len({line[1] for line in log}) == 7  # 46 requests, and no reset cost a connection

    backup = gossamer.home / "backup"
    shutil.copytree(gossamer.dir, backup, ignore=shutil.ignore_patterns("warc"))
    gossamer.crawl("--refresh")
    assert sum(line[:3:2] == ("HTTP/2.0", "304") for line in nginx.take_log()) >= len(PAGES)
    for kind in ("request", "response", "revisit"):
        assert set(fields(gossamer, "WARC-Protocol", kind).values()) == {"h2"}
    gossamer.assert_archive_is_sound()

    (archive := gossamer.home / "collections/own/archive").mkdir(parents=True)
    (archive.parent / "indexes").mkdir()
    for path in gossamer.warcs:
        shutil.copy(path, archive)
    subprocess.run([program("wb-manager"), "reindex", "own"], cwd=gossamer.home, check=True)
    with pywb(gossamer.home) as latest:
        for path in ("/4.html", "/5.html", "/39.html"):
            assert latest("own", nginx.origin + path) == PAGES[path]

    # With a table from before the refresh, a repair takes its records in.
    for path in gossamer.dir.iterdir():
        if path.is_file():
            path.unlink()
    shutil.copytree(backup, gossamer.dir, dirs_exist_ok=True)
    assert gossamer.json("check", "--repair")["repaired"]["taken_in"] > len(PAGES)
    assert gossamer.run("get", f"{nginx.origin}/5.html", binary=True).stdout == PAGES["/5.html"]


def test_a_server_without_http1_is_crawled_without_the_flag(gossamer, nginx):
    gossamer.crawl(f"{nginx.clear_origin}/3.html", "--no-sitemaps")
    assert [line[2:] for line in nginx.take_log()] == [
        ("404", "/robots.txt"),
        ("404", "/.well-known/tdmrep.json"),
        ("200", "/3.html"),
    ]
    assert [record.rec_headers["WARC-Protocol"] for record in gossamer.records("response")] == [
        "h2c"
    ] * 2


def test_a_reset_body_is_fetched_again_and_streams_stay_within_per_host(gossamer, ca_file):
    held, most = [], []

    def in_threes(stream):
        held.append(stream)
        most.append(stream.peer.h2.open_inbound_streams)
        if len(held) == 3:
            while held:
                answer(links("/reset"))(held.pop())

    def reset(stream):
        stream.head()
        stream.send(b"<p>Ha", lambda: stream.reset(ErrorCodes.INTERNAL_ERROR))

    leaves = {f"/{n}": in_threes for n in range(9)}
    routes = {"/": answer(links(*leaves)), **leaves, "/reset": [reset, answer(b"<p>Whole")]}
    (gossamer.home / "settings.toml").write_text("http2 = true\nper_host = 3\n")
    tls = tls_context(AUTHORITY, "h2", "http/1.1")
    with closing(Http2Site(routes, tls, refusal=reply("", 505))) as site:
        gossamer.crawl(site.url(), "--config", "settings.toml", "--ca-file", ca_file)
    assert (max(most), site.connections, site.refused) == (3, 1, 0)
    assert gossamer.captured().count(site.url("/reset")) == 1
    assert gossamer.run("get", site.url("/reset")).stdout == "<p>Whole"


def test_a_form_logs_in_on_a_server_that_answers_http1_with_505(gossamer):
    form = (
        b"<form method=post action=/login><input name=user><input name=pass type=password></form>"
    )

    def login(stream):
        if stream.body != b"user=ann&pass=secret-1":
            return answer(form)(stream)
        return answer(b"", 303, ("location", "/"), ("set-cookie", "a=1"), ("set-cookie", "b=2"))(
            stream
        )

    def private(stream):
        if stream.headers.get("cookie") != "a=1; b=2":
            return answer(b"", 302, ("location", "/login"))(stream)
        return answer(b"<p>For members")(stream)

    with closing(Http2Site({"/": private, "/login": login}, refusal=reply("", 505))) as site:
        given = ("--login-field", "user=ann", "--login-field", "pass=secret-1")
        gossamer.crawl(site.url(), "--login", site.url("/login"), *given)
    assert gossamer.run("get", site.url()).stdout == "<p>For members"
    assert [stream.headers[":method"] for stream in site.log].count("POST") == 1
    assert site.refused == 1 and not gossamer.sql("select url from captures where status = 505")


@pytest.mark.cold_start
def test_an_ordinary_crawl_does_not_load_http2(gossamer, serve):
    gossamer.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imports = gossamer.crawl(serve({"/": page()}).url()).stderr
    assert "gossamer.fetch.http1.transport" in imports
    assert "fetch.http2" not in imports and "hpack" not in imports
