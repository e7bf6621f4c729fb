"""--drop-param makes one page of all the URLs that differ by a parameter."""

import pytest
from support.server import links, page, redirect, reply, text, urlset

from gossamer.web.urls.dropped_params import without_params

DROP = ("--drop-param", "sort", "--drop-param", "ref")


def leaf(request):
    return reply(f"<p>All about {request.path}")


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("?sort=a", ""),
        ("?sort", ""),
        ("?sort=a&", ""),
        ("?b=%2f&sort=1&a=2&sort=2", "?b=%2f&a=2"),
        ("?tag%5B%5D=x&tag[]=y&tag=z", "?tag=z"),
        ("?p=x.git;sort=age;a=log", "?p=x.git;a=log"),
        ("?sort=a;b", ""),
        ("?q=a;sort=b&x=1", "?q=a;sort=b&x=1"),
        ("?resort=1&Sort=2&&next=/a?sort=3", "?resort=1&Sort=2&&next=/a?sort=3"),
        ("?q=a;sort=b&sort=c", "?q=a"),
        ("sort=a", "sort=a"),
    ],
)
def test_only_the_named_parameters_go(given, left):
    assert without_params(f"http://a.test/{given}", ("sort", "tag[]")) == f"http://a.test/{left}"


def test_variants_are_one_page_which_every_command_finds(gossamer, serve, on_either_table):
    hrefs = "/list?sort=a", "/list?ref=x&sort=b", "/list?sort=a&page=2", "/gone?ref=home"
    site = serve({"/?ref=me": reply(links(*hrefs) + b"<img src=/logo?ref=1>"), "*": leaf})
    site.routes |= {
        "/gone": reply("", 404),
        "/robots.txt": text("Sitemap: /map.xml?sort=1"),
        "/map.xml?sort=1": reply(urlset(site.url("/listed?ref=map")), type="text/xml"),
    }
    gossamer.crawl(site.url("/?ref=me"), "--assets", *DROP)
    pages = ["/?ref=me", "/gone", "/list", "/list?page=2", "/listed"]
    assert sorted(site.paths) == [*pages, "/logo?ref=1", "/map.xml?sort=1"]

    variant = site.url("/list?sort=never-linked")
    why = gossamer.why(variant)
    assert (why["url"], why["state"], why["dropped_params"]) == (
        site.url("/list"),
        "fetched",
        ["sort"],
    )
    assert "--drop-param removes sort" in gossamer.run("why", variant).stdout
    assert gossamer.run("get", variant).stdout == "<p>All about /list"
    assert [visit["status"] for visit in gossamer.lines("history", variant)] == [200]
    assert gossamer.why(site.url("/?ref=me"))["seed"]
    gossamer.run("export", "broken-links", "-o", "broken.csv")
    assert site.url("/gone?ref=home") in (gossamer.home / "broken.csv").read_text()


def test_a_server_that_adds_the_parameter_back_loses_no_page(gossamer, serve):
    site = serve(
        {
            "/": page("/a?sort=x", "/a?sort=y", "/b"),
            "/a": redirect("/a?sort=name", 302),
            "/a?sort=name": page("/a?sort=z", "/c"),
            "/b": redirect("/choose?sort=name", 302),
            "/choose?sort=name": redirect("/b?sort=name", 302),
            "*": leaf,
        }
    )
    gossamer.crawl(site.url(), *DROP)
    assert sorted(site.paths) == sorted([*site.routes.keys() - {"*"}, "/b?sort=name", "/c"])
    assert gossamer.json("status")["failed"] == 0
    assert gossamer.run("get", site.url("/b?sort=other")).stdout == "<p>All about /b?sort=name"


def test_adding_and_removing_it_on_a_stored_crawl(gossamer, serve):
    variants = ["/a?sort=1", "/a?sort=2", "/b?sort=1", "/b?sort=2"]
    site = serve({"/": page(*variants), "/b": redirect("/b?sort=1", 302), "*": leaf})
    gossamer.crawl(site.url(), "--max-pages", 1)
    (gossamer.home / "drop.toml").write_text('drop_param = ["sort"]')
    gossamer.crawl("--max-pages", "none", "--config", "drop.toml")
    assert sorted(site.paths) == ["/", "/a", "/b", "/b?sort=1"]
    assert gossamer.why(site.url("/a?sort=2"))["url"] == site.url("/a")
    gossamer.crawl("--drop-param", "")
    assert sorted(site.paths) == sorted(["/", "/a", "/b", *variants])


def test_a_name_with_a_value_is_bad_usage(gossamer, serve):
    done = gossamer.crawl(serve().url(), "--drop-param", "sort=price", status=2)
    assert "give sort" in done.stderr
