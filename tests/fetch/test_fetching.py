import gzip
import itertools
import os
import socket
import ssl
import time

import pytest
import trustme
from support.server import HANG_UP, closing, links, page, redirect, reply, star, text


@pytest.fixture
def tls(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"tls": context, "address": "127.0.0.1", "name": "localhost"}


@pytest.mark.parametrize("remedy", [("--ca-file", "ca.pem"), ("--insecure",)])
def test_https_is_verified(gossamer, serve, tls, remedy):
    site = serve(star(2), **tls)
    assert "--ca-file" in gossamer.crawl(site.url(), status=1).stderr and not site.log
    gossamer.crawl(*remedy)
    assert len(site.paths) == 3


def test_a_new_connection_resumes_the_tls_session(gossamer, serve, tls):
    last = reply("<p>Text", 200, "Connection: close")
    site = serve(star(3) | {"/0": last, "/1": last, "/2": last}, **tls)
    gossamer.crawl(site.url(), "--ca-file", "ca.pem")
    assert len({request.connection for request in site.log}) == 3
    assert tls["tls"].session_stats()["hits"] == 2


def test_a_certificate_for_another_name_is_refused(gossamer, serve, tls):
    site = serve(star(2), **tls | {"name": None})
    assert "mismatch" in gossamer.crawl(site.url(), "--ca-file", "ca.pem", status=1).stderr


def test_ipv6(gossamer, serve):
    try:
        site = serve(star(1), address="::1")
    except OSError:
        pytest.skip("no IPv6 on loopback")
    gossamer.crawl(site.url())
    assert {r.rec_headers["WARC-IP-Address"] for r in gossamer.records("response")} == {"::1"}


@pytest.mark.parametrize(("ttl", "lookups"), [(300, range(1, 2)), (1, range(2, 7))])
def test_names_are_cached_for_their_ttl_and_a_dead_address_is_passed_over(
    gossamer, serve, names, ttl, lookups
):
    site = serve(star(3), name="e.org")
    names.table, names.ttl = {"e.org": f"127.2.0.9 {site.address}"}, ttl
    gossamer.run("crawl", site.url(), "--dns", names.address, "--delay", 0.7)
    assert len(site.paths) == 4 and len(names.asked) in lookups


def test_a_bare_host_name_falls_back_to_http(gossamer, serve, names):
    site = serve(star(1), name="e.org", port=8443)
    names.table = {"e.org": site.address}
    assert "Complete" in gossamer.crawl("e.org:8443", "--dns", names.address).stdout
    assert site.paths == ["/", "/0"] and gossamer.why("e.org:8443")["state"] == "fetched"


def test_odd_responses_make_a_valid_archive(gossamer, serve):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n\r\n%x\r\n%b\r\n0\r\n\r\n"
    packed = gzip.compress(links("/from-chunks"))
    odd = {
        "/chunks": chunked % (len(packed), packed),
        "/lf": closing(b"HTTP/1.0 200 OK\nContent-Type: text/html\n\n" + links("/from-lf")),
        "/mixed": closing(b"HTTP/1.1 200 OK\r\nA: b\n\r\n" + links("/from-mixed")),
        "/interim": b"HTTP/1.1 103 Early\r\n\r\n" + page("/from-interim"),
        "/long": reply(links("/from-long"), 200, "X: " + "y" * 30_000),
        "/large": reply(os.urandom(3_000_000), type="application/pdf"),
        "/empty": b"HTTP/1.1 204 No Content\r\n\r\n",
    }
    site = serve({"/": page(*odd), **odd, "*": page()})
    gossamer.crawl(site.url())
    assert sum(path.startswith("/from-") for path in site.paths) == 5
    assert gossamer.run("get", site.url("/chunks"), binary=True).stdout == links("/from-chunks")
    gossamer.assert_archive_is_sound(crlf_heads=False)


def test_a_kept_connection_that_closes_under_us_is_no_failure(gossamer, serve):
    site = serve({"/": page("/a"), "/a": [HANG_UP, page()]})
    gossamer.crawl(site.url())
    assert gossamer.why(site.url("/a"))["attempts"] == 1


def test_failures_are_retried_three_times_and_then_explained(gossamer, serve):
    site = serve(
        {
            "/": page("/short", "/busy", "/gone", "/loop", "/far"),
            "/short": closing(reply(links("/kept") + b"x" * 99)[:-50]),
            "/busy": reply("", 500),
            "/gone": reply("", 410),
            "/loop": redirect("/loop"),
            "/kept": page(),
            "*": lambda r: redirect(f"{r.path}r"),
        }
    )
    gossamer.crawl(site.url())
    assert [site.paths.count(path) for path in ("/short", "/busy", "/gone", "/loop", "/kept")] == [
        4,
        4,
        1,
        1,
        1,
    ]
    times = [r.time for r in site.log if r.path == "/busy"]
    assert all(
        b - a > wait
        for (a, b), wait in zip(itertools.pairwise(times), (0.97, 1.97, 3.97), strict=True)
    )
    cut = [
        r.rec_headers["WARC-Truncated"]
        for r in gossamer.records("response")
        if "short" in r.rec_headers["WARC-Target-URI"]
    ]
    assert cut == ["disconnect"] and "incomplete" in gossamer.run("get", site.url("/short")).stderr
    assert gossamer.why(site.url("/far" + "r" * 21))["reason"] == "limit"
    assert gossamer.json("status")["errors_by_cause"] == {
        "truncated": 1,
        "HTTP 500": 1,
        "HTTP 410": 1,
        "redirect": 2,
    }


def test_nothing_listening_exits_with_1_and_the_cause(gossamer):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = gossamer.crawl(f"http://127.0.0.1:{unused.getsockname()[1]}/", status=1)
    assert "connection refused" in done.stderr


def test_hostile_responses_end_with_a_reason_and_stop_no_other_site(gossamer, serve):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"

    def drip(request):
        yield head
        while True:
            yield b"x"
            time.sleep(1)

    rules = "".join(f"Disallow: /{'*a' * 12}*{n}$\n" for n in range(14_000))
    hostile = {
        "limit": serve(
            {"/": reply(gzip.compress(bytes(10**7), 1) * 100, 200, "Content-Encoding: gzip")}
        ),
        "truncated": serve(
            {"/": lambda r: itertools.chain([head], itertools.repeat(b"x" * 65536))}
        ),
        "protocol": serve({"/": closing(b"SSH-2.0\r\n")}),
    }
    slow, nested = serve({"/": drip}), serve({"/": reply(links("/ok") + b"<div><table>" * 600_000)})
    endless_head = serve(
        {"/": lambda r: itertools.chain([head[:-2]], itertools.repeat(b"A: b\r\n" * 999))}
    )
    strict = serve(
        {
            "/robots.txt": text(f"User-agent: *\n{rules}"),
            "/": page("/" + "a" * 4000, "/" + "b" * 9000),
        }
    )
    sites = [*hostile.values(), slow, nested, endless_head, strict, sound := serve(star(50))]
    gossamer.crawl(
        *(site.url() for site in sites), "--workers", 1, "--timeout", 3, "--max-body", "20M"
    )
    assert {reason: gossamer.why(site.url())["reason"] for reason, site in hostile.items()} == {
        r: r for r in hostile
    }
    assert "under 1 kB" in gossamer.why(slow.url())["detail"]
    assert "headers over" in gossamer.why(endless_head.url())["detail"]
    assert (len(sound.paths), len(strict.paths), nested.paths) == (51, 2, ["/", "/ok"])
    gossamer.assert_archive_is_sound()
