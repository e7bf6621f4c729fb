import json
import signal
import time

import pytest
from support.living import Living
from support.outside import manual
from support.program import wait_for
from support.server import links, reply, star, urlset

pytestmark = pytest.mark.usefixtures("on_either_table")


def changes(gossamer, since):
    return sorted((c["change"], c["url"]) for c in gossamer.lines("changes", "--since", since))


def test_refresh_of_a_manual_transfers_and_reports_only_what_changed(gossamer, serve):
    root = manual("postgresql-doc-15/html")
    web = Living(serve, {f"/{file.name}": file.read_bytes() for file in root.glob("*.html")})
    gossamer.crawl(web.url("/index.html"))
    gossamer.run("snapshot", "before")
    names = sorted(path for path in web.pages if path.startswith("/sql-"))
    edited, deleted, added = names[:10], names[10:12], ["/a.html", "/b.html", "/c.html"]
    for path in edited:
        web.pages[path] = web.pages[path].replace(b"</body>", links(*added) + b"</body>")
    for path in deleted:
        del web.pages[path]
    web.pages |= {path: f"<p>All about {path}" for path in added}
    web.bodies_sent.clear()

    assert "3 new, 10 changed, 2 gone" in gossamer.crawl("--refresh").stdout

    assert sorted(web.bodies_sent) == sorted(edited + added)
    expected = {"changed": edited, "gone": deleted, "new": added}
    assert changes(gossamer, "before") == [(k, web.url(p)) for k in expected for p in expected[k]]
    assert gossamer.run("get", web.url(names[20]), binary=True).stdout == web.pages[names[20]]
    assert gossamer.why(web.url(deleted[0]))["reason"] == "gone"
    assert "+/a.html" in gossamer.run("diff", web.url(edited[0])).stdout
    gossamer.assert_archive_is_sound()


def test_a_new_age_or_token_is_stored_but_only_a_new_price_is_a_change(gossamer, serve):
    def shop(age, token, price):
        return f"<script>t='{token}'</script><input type=hidden value={token}><p>Seen {age}, it costs ${price}"

    pages = {
        "/": links("/age", "/price"),
        "/age": shop("2 hours ago", "a1", 5),
        "/price": shop("", "", 5),
    }
    web = Living(serve, pages, validators=False)
    gossamer.crawl(web.url())
    cursor = gossamer.lines("changes")[-1]["cursor"]
    gossamer.run("snapshot", "first")
    web.pages |= {"/age": shop("3 days ago", "b2", 5), "/price": shop("", "", 6)}
    gossamer.crawl("--refresh")

    assert changes(gossamer, cursor) == [("changed", web.url("/price"))]
    assert "3 days ago" in gossamer.run("get", web.url("/age")).stdout
    assert "2 hours ago" in gossamer.run("get", web.url("/age"), "--at", "first").stdout
    first, second = gossamer.lines("history", web.url())
    assert (first["revisit"], second["revisit"]) == (False, True)
    assert "$5" in gossamer.run("get", web.url("/price"), "--at", second["time"]).stdout
    assert gossamer.sql("select count(*) from pages where text <> ''") == [(3,)]
    assert gossamer.sql("select count(*) from pages where text like '%$6%'", "--at", "first") == [
        (0,)
    ]


def test_an_interrupted_refresh_goes_on_where_it_stopped(gossamer, serve):
    site = serve(star(60))
    gossamer.crawl(site.url())
    site.log.clear()
    process = gossamer.start("crawl", "--refresh", "--delay", 0.05)
    wait_for(lambda: len(site.paths) > 20, process)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    gossamer.crawl("--refresh")
    assert sorted(site.paths) == sorted(site.routes)


def test_forever_finds_a_new_link_and_the_feed_reports_it(gossamer, serve):
    web = Living(serve, {"/": "<p>Nothing yet"})
    gossamer.start(
        "crawl", web.url(), "--forever", "--delay", 0, "--revisit-min", 0.5, "--revisit-max", 1
    )
    wait_for(lambda: len(web.site.paths) > 1)
    feed = gossamer.start("changes", "--follow", "--json")
    assert json.loads(feed.stdout.readline())["change"] == "new"
    web.pages |= {"/": links("/news"), "/news": "<p>Something"}
    told = [json.loads(feed.stdout.readline()) for _ in range(2)]
    assert [(c["change"], c["url"]) for c in told] == [
        ("changed", web.url()),
        ("new", web.url("/news")),
    ]


def test_forever_visits_a_changing_page_more_often_than_a_still_one(gossamer, serve):
    site = serve(
        {
            "/": reply(links("/still", "/busy")),
            "/still": reply("<p>Still"),
            "/busy": lambda request: reply(f"<p>Price{'<p>Raised' * request.attempt}"),
        }
    )
    gossamer.start("crawl", site.url(), "--forever", "--delay", 0, "--revisit-min", 0.2)
    wait_for(lambda: site.paths.count("/busy") >= 20)
    assert 1 < site.paths.count("/still") < 17


def test_a_newer_lastmod_brings_a_visit_forward(gossamer, serve):
    def sitemap(request):
        day = "2001-01-01" if request.attempt < 2 else time.strftime("%FT%TZ", time.gmtime())
        listed = urlset(site.url("/old")).replace(
            b"</loc>", f"</loc><lastmod>{day}</lastmod>".encode()
        )
        return reply(listed, type="application/xml")

    site = serve({"/map.xml": sitemap, "/old": reply("<p>Old")})
    gossamer.start("crawl", site.url("/map.xml"), "--forever", "--delay", 0, "--revisit-min", 0.3)
    wait_for(lambda: site.paths.count("/old") == 2)
    assert site.paths.count("/map.xml") >= 3


def test_ls_walks_sites_and_paths_in_order(gossamer, serve, names):
    site = serve({"*": reply(links("/b/2", "/a", "/b/1"))})
    hosts = ["z.example.com", "example.org", "docs.example.org", "other.org"]
    names.table = dict.fromkeys(hosts, site.address)
    gossamer.crawl(*(f"http://{host}:{site.port}/" for host in hosts), "--dns", names.address)

    def listed(prefix):
        return [
            u.replace(f":{site.port}", "")[7:] for u in gossamer.run("ls", prefix).stdout.split()
        ]

    assert listed("org")[::4] == ["example.org/", "docs.example.org/", "other.org/"]
    assert listed("docs.example.org/b/") == ["docs.example.org/b/1", "docs.example.org/b/2"]
    assert len(listed("example.org")) == 8
    assert listed("ample.org") == []
