"""Small sites, each with a kind of fault that crawlers' users have reported, in one crawl."""

import gzip
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from support.server import closing, links, page, redirect, reply, text, urlset


@dataclass
class Case:
    name: str
    routes: dict  # a path that starts with "other:" is on the case's second host
    wants: Sequence[str] = ("/ok",)
    forbids: Sequence[str] = ()
    max_requests: int = 60
    check: Callable | None = None


def zstd_frame(data: bytes) -> bytes:
    """One frame of undeclared size that holds a single uncompressed block."""
    return b"\x28\xb5\x2f\xfd\x00\x50" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def waits_after(path: str, seconds: float) -> Callable[[list], str | None]:
    """Checks the gap between the first request for path and the next request to the site."""

    def check(visits: list) -> str | None:
        gaps = [b.time - a.time for a, b in pairwise(visits) if a.path == path and not a.attempt]
        if not gaps:
            return f"nothing was requested after {path}"
        return f"waited {gaps[0]:.2f} s, not {seconds} s" if gaps[0] < seconds - 0.1 else None

    return check


def robots_come_first(visits: list) -> str | None:
    early = [visit.path for visit in visits[:2] if visit.path != "/robots.txt"]
    return f"asked for {early[0]} while robots.txt was failing" if early else None


def cookie_gate(visit) -> bytes:
    if "seen=1" in visit.head:
        return page("/ok")
    return redirect("/check", 302, "Set-Cookie: seen=1; Path=/")


def sitemap_index(visit) -> bytes:
    children = ["gone.xml", "twice.xml.gz", "plain.xml.gz", "list.txt.gz", "cdata.xml"]
    entries = "".join(f"<sitemap><loc>{visit.site}/{name}</loc></sitemap>" for name in children)
    namespace = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    return reply(f"<sitemapindex {namespace}>{entries}</sitemapindex>", type="text/xml")


def calendar(visit) -> bytes:
    year = visit.path.partition("year=")[2]
    if not year.isdigit():
        return reply(b"", 404)
    return reply(
        f"<h1>Events in {year}</h1><p>No events.".encode() + links(f"?year={int(year) + 1}")
    )


OK = links("/ok")
GZIP = "application/gzip"

CASES = [
    Case(
        "redirect target in raw UTF-8", {"/": page("/r"), "/r": redirect("/käse")}, ["/k%C3%A4se"]
    ),
    Case(
        "cookie bounce back to the same URL",
        {"/": page("/a"), "/a": cookie_gate, "/check": redirect("/a", 302)},
    ),
    Case(
        "seed redirects to another host",
        {"/": lambda v: redirect(f"{v.other}/"), "other:/": page("/ok")},
        ["other:/robots.txt", "other:/ok"],
    ),
    Case(
        "a final slash makes another URL",
        {"/": page("/docs"), "/docs": redirect("/docs/"), "/docs/": page("ok")},
        ["/docs/ok"],
    ),
    Case(
        "bytes after the gzip stream",
        {"/": reply(gzip.compress(OK) + b"<!-- cached -->", 200, "Content-Encoding: gzip")},
    ),
    Case(
        "zstd in two frames",
        {"/": reply(zstd_frame(b"<p>one") + zstd_frame(OK), 200, "Content-Encoding: zstd")},
    ),
    Case(
        "deflate without its zlib header",
        {"/": reply(zlib.compress(OK, wbits=-15), 200, "Content-Encoding: deflate")},
    ),
    Case("a charset given as the content coding", {"/": reply(OK, 200, "Content-Encoding: utf-8")}),
    Case(
        "the byte-order mark outranks the header",
        {"/": reply(b"\xef\xbb\xbf" + links("/grüße"), type="text/html; charset=windows-1252")},
        ["/gr%C3%BC%C3%9Fe"],
    ),
    Case(
        "GBK named only in a meta tag",
        {"/": reply('<meta charset="gbk"><a href="/新闻">新闻</a>'.encode("gbk"))},
        ["/%E6%96%B0%E9%97%BB"],
    ),
    Case(
        "relative base element",
        {"/": page("/x/p.html"), "/x/p.html": reply(b'<base href="/y/">' + links("q"))},
        ["/y/q"],
        ["/x/q"],
    ),
    Case(
        "meta refresh with quotes",
        {"/": reply("<META HTTP-EQUIV=REFRESH CONTENT=\"0; URL='/ok'\">")},
    ),
    Case(
        "escapes and bare queries are sent as written",
        {"/": page("/no%231", "/50%25", "/i.php?/t/7", "/p?flag", "/a%2Fb")},
        ["/no%231", "/50%25", "/i.php?/t/7", "/p?flag", "/a%2Fb"],
    ),
    Case("a bad link costs only itself", {"/": page("http://", "http://[here]/", "/ok")}),
    Case(
        "robots.txt starts with a byte-order mark",
        {"/robots.txt": text("\ufeffUser-agent: *\nDisallow: /no"), "/": page("/no", "/ok")},
        forbids=["/no"],
    ),
    Case(
        "robots.txt fails once",
        {
            "/robots.txt": [text("", 503), text("User-agent: *\nDisallow: /no")],
            "/": page("/no", "/ok"),
        },
        forbids=["/no"],
        check=robots_come_first,
    ),
    Case(
        "robots.txt redirects to another host",
        {
            "/robots.txt": redirect("/r1"),
            "/r1": lambda v: redirect(f"{v.other}/r2"),
            "other:/r2": text("User-agent: *\nDisallow: /no"),
            "/": page("/no", "/ok"),
        },
        forbids=["/no"],
    ),
    Case(
        "the last rule of a 400 KiB robots.txt",
        {
            "/robots.txt": text(
                "User-agent: *\n"
                + "".join(f"Disallow: /archive/item-{n:06}\n" for n in range(13_000))
                + "Disallow: /no\n"
            ),
            "/": page("/no", "/ok"),
        },
        forbids=["/no"],
    ),
    Case(
        "a sitemap index with mislabelled children",
        {
            "/": page(),
            "/robots.txt": lambda v: text(f"Sitemap: {v.site}/index.xml"),
            "/index.xml": sitemap_index,
            "/twice.xml.gz": lambda v: reply(
                gzip.compress(gzip.compress(urlset(f"{v.site}/1"))),
                200,
                "Content-Encoding: gzip",
                type=GZIP,
            ),
            "/plain.xml.gz": lambda v: reply(urlset(f"{v.site}/2"), type=GZIP),
            "/list.txt.gz": lambda v: reply(gzip.compress(f"{v.site}/3\n".encode()), type=GZIP),
            "/cdata.xml": lambda v: reply(urlset(f"<![CDATA[{v.site}/4]]>"), type="text/xml"),
        },
        ["/1", "/2", "/3", "/4"],
    ),
    Case(
        "no reason phrase, and a header line without a colon",
        {"/": closing(b"HTTP/1.1 200\r\nContent-Type: text/html\r\nX-Cache hit\r\n\r\n" + OK)},
    ),
    Case(
        "the body is cut short once",
        {"/": [closing(reply(b"<p>" + b"x" * 400 + OK)[:-200]), reply(b"<p>" + b"x" * 400 + OK)]},
    ),
    Case(
        "429 with Retry-After pauses the host",
        {"/": page("/a"), "/a": [reply(b"", 429, "Retry-After: 3"), page("/ok")]},
        check=waits_after("/a", 3),
    ),
    Case(
        "an endless calendar", {"/": page("/cal?year=2000", "/ok"), "*": calendar}, max_requests=500
    ),
]


def with_hosts(answer, site, other, visit):
    visit.site, visit.other = site.origin, other.origin
    return answer(visit)


def test_every_messy_site_is_crawled_rightly(gossamer, serve):
    hosts = [(serve(), serve()) for _ in CASES]
    for case, (site, other) in zip(CASES, hosts, strict=True):
        for path, answer in case.routes.items():
            bound = partial(with_hosts, answer, site, other) if callable(answer) else answer
            (other if path.startswith("other:") else site).routes[path.removeprefix("other:")] = (
                bound
            )
    gossamer.crawl(*(site.url() for site, _ in hosts))
    for case, (site, other) in zip(CASES, hosts, strict=True):
        paths = [visit.path for visit in site.log] + [f"other:{visit.path}" for visit in other.log]
        assert set(case.wants) <= set(paths), case.name
        assert not set(case.forbids) & set(paths), case.name
        assert len(paths) <= case.max_requests, case.name
        assert not (case.check and case.check(site.log)), case.name
    gossamer.assert_archive_is_sound()
