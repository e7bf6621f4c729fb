"""The Cookie header stays within what servers take, and keeps the cookies that matter."""

import hashlib
import sqlite3
from contextlib import closing

import msgspec
import pytest
from support.server import links, reply

from gossamer.fetch.cookies import CookieJar

URL = "https://e.org/"


def scrambled(number):
    return "".join(chr(97 + byte % 26) for byte in hashlib.md5(b"%d" % number).digest())


FLOODS = {
    "numbered": lambda n: f"viewed{n}={'v' * 400}",
    "random names": lambda n: f"{scrambled(n)}={'v' * 300}",
    "any size": lambda n: f"seen_{scrambled(n)}={'v' * (n * 37 % 900)}",
    "tiny": lambda n: f"p{n}=1",
    "huge": lambda n: f"state{n}={'v' * 1500}",
}


@pytest.mark.parametrize("flood", FLOODS)
def test_sessions_outlast_a_cookie_for_each_page(flood):
    jar, late = CookieJar(), f"token={'t' * 40}"
    jar.receive(URL, "sid=1234\nconsent=yes", 0)
    for number in range(1, 500):
        jar.receive(URL, FLOODS[flood](number), number)
        if number == 100:
            jar.receive(URL, late, number)
        header = jar.header_for(URL, number)
        assert len(header) < 3600 and header.count(";") < 50 and len(jar.cookies()) <= 180
    jar.receive(URL, "gate=open", 500)
    assert {"sid=1234", "consent=yes", late, "gate=open"} <= {*jar.header_for(URL, 500).split("; ")}


def test_a_large_session_in_two_parts_is_sent_whole():
    jar, parts = CookieJar(), [f"session.{n}={'s' * 3000}" for n in range(2)]
    jar.receive(URL, "\n".join(parts), 0)
    for number in range(1, 40):
        jar.receive(URL, FLOODS["numbered"](number), number)
    header = jar.header_for(URL, 40)
    assert set(parts) <= set(header.split("; ")) and len(header) < 7000


def shop(pages, needed, longest_head):
    """Each page sets a cookie, and wants those that are `needed`."""

    def answer(request):
        number, sent = int(request.path[1:] or 0), (request.header("Cookie") or "").split("; ")
        if len(request.head) > longest_head:
            return reply("Request header or cookie too large", 400)
        if number and not set(needed) <= set(sent):
            return reply("Log in", 403)
        cookie = FLOODS["numbered"](number) if number else needed[0]
        body = f"<h1>{scrambled(number)}</h1>".encode() + links(f"/{min(number + 1, pages - 1)}")
        return reply(body, 200, f"Set-Cookie: {cookie}")

    return {"*": answer}


def test_the_users_cookies_outlast_a_flood(gossamer, serve):
    given = [f"login{n}={'x' * 390}" for n in range(12)]
    site = serve(shop(40, given, 8192))
    rows = (f"{site.name}\tFALSE\t/\tFALSE\t0\t" + pair.replace("=", "\t") for pair in given[:6])
    (gossamer.home / "jar").write_text("\n".join(rows) + "\n")
    gossamer.crawl(site.url(), "--cookies", "jar", "--header", f"Cookie: {'; '.join(given[6:])}")
    assert gossamer.sql("select status, count(*) from pages group by 1") == [(200, 40)]


def test_a_crawl_and_a_refresh_with_a_jar_that_was_stored_too_large(gossamer, serve):
    site = serve(shop(30, ["sid=1"], 4096))
    gossamer.crawl(site.url())
    assert gossamer.sql("select status, count(*) from pages group by 1") == [(200, 30)]
    pairs = ["sid=1", *map(FLOODS["numbered"], range(100, 180))]
    with closing(sqlite3.connect(gossamer.dir / "table.sqlite")) as db, db:
        state = msgspec.msgpack.decode(db.execute("SELECT saved_state FROM sites").fetchone()[0])
        # These are the fields that format 1 stored.
        state["cookies"] = [[*p.split("="), site.name, "/", False, False, None] for p in pairs]
        db.execute("UPDATE sites SET saved_state = ?", [msgspec.msgpack.encode(state)])
    site.log.clear()
    gossamer.crawl("--refresh")
    pages = [request for request in site.log if request.path[1:].isdigit()]
    assert len(pages) == 29
    assert all(len(r.head) <= 4096 and "sid=1" in r.header("Cookie") for r in pages)
