import gzip

import pytest
from support.server import links, page, redirect, reply, star, text, urlset

from gossamer.synthetic import SyntheticWeb


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("page", "e.org/d/"),
        ("prefix", "e.org/d/ e.org/d/in www.e.org/d/w"),
        ("host", "e.org/d/ e.org/d/in www.e.org/d/w e.org/out"),
        ("domain", "e.org/d/ e.org/d/in www.e.org/d/w e.org/out sub.e.org/s"),
        ("web", "e.org/d/ e.org/d/in www.e.org/d/w e.org/out sub.e.org/s f.org/f"),
    ],
)
def test_each_scope_reaches_as_far_as_it_says(gossamer, serve, names, scope, expected):
    site = serve({"*": page()}, name="e.org")
    names.table = dict.fromkeys(["e.org", "www.e.org", "sub.e.org", "f.org"], site.address)
    others = [
        f"//{host}:{site.port}/{path}"
        for host, path in [("www.e.org", "d/w"), ("sub.e.org", "s"), ("f.org", "f")]
    ]
    site.routes["/d/"] = page("in", "/out", *others)
    done = gossamer.crawl(
        site.url("/d/"), "--scope", scope, "--dns", names.address, "--allow-private"
    )
    asked = [
        r.header("host").partition(":")[0] + r.path
        for r in site.log
        if r.path not in ("/robots.txt", "/sitemap.xml")
    ]
    assert sorted(asked) == sorted(expected.split())
    assert f"Scope ({scope})" in done.stderr


def test_every_kind_of_link_is_followed(gossamer, serve):
    home = '<base href="/b/"><map><area href=area></map><iframe src=iframe></iframe><a href=a#x></a><img src=img>'
    routes = {
        "/": reply(home + "<a href=frames></a><a href='mailto:a@b.c'></a>"),
        "/b/frames": reply("<frameset><frame src=frame></frameset>"),
        "/b/a": reply("", 200, "Refresh: 0; url=/header"),
        "/b/area": reply(links("/untyped"), type=None),
        **{
            path: redirect(to, status)
            for path, to, status in [
                ("/header", "302", 302),
                ("/302", "303", 303),
                ("/303", "307", 307),
                ("/307", "308", 308),
            ]
        },
    }
    gossamer.crawl((site := serve(routes)).url())
    expected = "/ /b/area /b/iframe /b/a /b/frames /b/frame /header /302 /303 /307 /308 /untyped"
    assert sorted(site.paths) == sorted(expected.split())
    assert sorted(gossamer.captured()) == sorted(map(site.url, expected.split()))


def test_patterns_depth_and_media_refuse_with_a_reason_and_widen_on_resume(gossamer, serve):
    site = serve(
        {
            "/": page("/a", "/b", "/ax", "/a.zip", "/av"),
            "/a": page("/a2"),
            "/av": reply("x", type="video/mp4"),
            "*": page(),
        }
    )
    gossamer.crawl(site.url(), "--include", "/a", "--exclude", "x$", "--max-depth", 1)
    assert sorted(gossamer.captured()) == [site.url(), site.url("/a")]
    reasons = [
        gossamer.why(site.url(path))["reason"] for path in ("/b", "/ax", "/a2", "/a.zip", "/av")
    ]
    assert reasons == ["pattern", "pattern", "depth", "media", "media"]
    site.log.clear()
    gossamer.crawl("--include", "", "--max-depth", "none", "--media")
    assert sorted(site.paths) == ["/a.zip", "/a2", "/av", "/b"]


def test_a_seed_that_redirects_brings_its_target_into_scope(gossamer, serve):
    other = serve({"/v2/": page("a", "/v1/"), "*": page()})
    gossamer.crawl(serve({"/": redirect(other.url("/v2/"))}).url())
    assert other.paths == ["/v2/", "/v2/a"]


def test_a_session_id_is_requested_as_written_but_seen_once(gossamer, serve):
    site = serve({"*": lambda r: page(f"/p?PHPSESSID={r.time}&x=%7e")})
    gossamer.crawl(site.url())
    assert len(site.paths) == 2 and "PHPSESSID" in site.paths[1] and site.paths[1].endswith("%7e")


def test_max_pages_is_exact_with_two_workers_and_across_runs(gossamer):
    with SyntheticWeb(sites=8, pages=900) as web:
        for limit in (37, 400):
            done = gossamer.crawl(*web.seeds, "--max-pages", limit, "--workers", 2, "--per-host", 3)
            assert sum(hit.page is not None for hit in web.log) == len(gossamer.captured()) == limit
            assert f"--max-pages {limit} is reached" in done.stdout
        gossamer.crawl("--max-pages", "none")
    assert len(set(gossamer.captured())) == len(gossamer.captured()) == 900
    assert gossamer.json("status")["waiting"] == 0


def test_a_site_has_its_own_budget(gossamer, serve):
    one, other = serve(star(20)), serve(star(20))
    (gossamer.home / "c.toml").write_text(
        f'max_pages_per_site = 4\n[sites."{other.address}"]\nmax_pages = 7'
    )
    done = gossamer.crawl(one.url(), other.url(), "--config", "c.toml", "--per-host", 4)
    assert (len(one.paths), len(other.paths)) == (4, 7)
    assert "2 sites reached --max-pages-per-site" in done.stdout
    missed = next(path for path in one.routes if path not in one.paths)
    assert gossamer.why(one.url(missed))["reason"] == "budget"


def test_limits_on_bytes_time_and_bandwidth(gossamer, serve):
    site = serve({"*": lambda r: reply(links(f"/{r.time}") + b"<p>%f" % (r.time * 3) * 5000)})
    assert "--max-bytes" in gossamer.crawl(site.url(), "--max-bytes", "1M").stdout
    assert 1_000_000 <= gossamer.json("status")["bytes"] < 1_150_000
    site.log.clear()
    assert (
        "--max-time"
        in gossamer.crawl("--max-bytes", "none", "--max-time", 4, "--max-bandwidth", "200k").stdout
    )
    assert 1 <= len(site.log) <= 11


def test_sitemaps_and_feeds_as_seeds(gossamer, serve):
    site = serve({"*": page("/linked")})
    site.routes |= {
        "/maps/s.xml.gz": reply(gzip.compress(urlset(site.url("/a"))), type="application/gzip"),
        "/rss": reply(
            f"<rss><channel><item><link>{site.url('/b')}</link></item></channel></rss>",
            type="text/xml",
        ),
        "/atom": reply(
            '<feed><entry><link href="/c"/></entry></feed>', type="application/atom+xml"
        ),
    }
    gossamer.crawl(*map(site.url, ["/maps/s.xml.gz", "/rss", "/atom"]), "--scope", "page")
    assert sorted(site.paths) == ["/a", "/atom", "/b", "/c", "/maps/s.xml.gz", "/rss"]


def test_a_sitemap_from_robots_keeps_to_the_scope_and_cannot_nest_for_ever(gossamer, serve):
    site = serve(
        {"/robots.txt": text("Sitemap: /s.xml\nSitemap: /n"), "/d/": page(), "/d/a": page()}
    )
    site.routes["/s.xml"] = reply(urlset(site.url("/d/a"), site.url("/out")), type="text/xml")
    site.routes["*"] = lambda r: reply(
        f"<sitemapindex><sitemap><loc>{r.path}n</loc></sitemap></sitemapindex>", type="text/xml"
    )
    gossamer.crawl(site.url("/d/"))
    assert "/d/a" in site.paths and "/out" not in site.paths
    assert gossamer.why(site.url("/" + "n" * 7))["reason"] == "limit"


def test_a_trap_is_reported_spares_listed_urls_and_can_be_overridden(gossamer, serve):
    def calendar(request):
        year = int(request.path.rpartition("=")[2])
        return reply(f"No events in {year}. <a href='?y={year + 1}'>Next</a>")

    site = serve({"/": page("/c?y=1"), "/robots.txt": text("Sitemap: /s"), "*": calendar})
    site.routes["/s"] = text("\n".join(site.url(f"/c?y={year}") for year in range(5000, 5900, 3)))
    assert "/c?y: nothing new" in gossamer.crawl(site.url()).stdout
    assert {f"/c?y={year}" for year in range(5000, 5900, 3)} <= set(site.paths)
    pages = gossamer.json("status")["pages"]
    assert pages < 1000
    gossamer.crawl("--not-a-trap", "y=", "--max-pages", pages + 500)
    assert gossamer.json("status")["pages"] == pages + 500


def test_assets_come_from_any_host_and_through_style_sheets(gossamer, serve):
    cdn = serve(
        {
            "/s.css": reply("@import 'm.css'; a{src:url(f.woff)}", type="text/css"),
            "*": reply("x", type="image/png"),
        }
    )
    site = serve(
        {
            "/d/": reply(
                f'<link rel=stylesheet href={cdn.url("/s.css")}><img srcset="/1.png 1x, /2.png 2x"><script src=/j.js></script>'
            )
        }
    )
    gossamer.crawl(site.url("/d/"), "--assets", "--allow-private", "--max-pages", 1)
    assert sorted(site.paths + cdn.paths) == [
        "/1.png",
        "/2.png",
        "/d/",
        "/f.woff",
        "/j.js",
        "/m.css",
        "/s.css",
    ]
