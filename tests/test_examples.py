import json

from support.docs import ROOT
from support.living import Living
from support.server import page, reply, star

EXAMPLES = ROOT / "examples"


def test_docs_become_sections_of_markdown(gossamer, serve):
    site = serve(
        {"/": reply("<title>T</title><h1>One</h1><pre># a comment</pre><h2>Two</h2><p>Text")}
    )
    lines = gossamer.script(EXAMPLES / "docs_to_markdown.py", site.url()).splitlines()
    assert [json.loads(line)["markdown"].split("\n")[0] for line in lines] == ["# One", "## Two"]


def test_a_broken_link_fails_the_job(gossamer, serve):
    gossamer.script(EXAMPLES / "broken_links.py", serve(star(3)).url())
    site = serve({"/": page("/missing")})
    assert site.url("/missing") in gossamer.script(
        EXAMPLES / "broken_links.py", site.url(), status=1
    )


def test_the_monitor_reports_each_change_once(gossamer, serve):
    web = Living(serve, {"/": "<p>5 euros"})
    command = (EXAMPLES / "change_monitor.py", web.url())
    assert gossamer.script(*command) == f"new {web.url()}\n"
    web.pages["/"] = "<p>6 euros"
    assert "+6 euros" in gossamer.script(*command)
    assert gossamer.script(*command) == ""


def test_the_blog_plugin_follows_an_api_and_fills_a_view(gossamer, serve):
    def listing(post, more):
        return reply(json.dumps({"posts": [{"url": post}], "next": more}), type="application/json")

    article = (
        "<article><h1>%s</h1><a rel=author>Staff</a><time datetime=2026-01-31></time></article>"
    )
    site = serve(
        {
            "/": page("/api", "/tag/x", "/posts/a"),
            "/api": listing("/posts/b", "?page=2"),
            "/api?page=2": listing("/posts/c", None),
            **{f"/posts/{name}": reply(article % name) for name in "abc"},
        }
    )
    gossamer.crawl(site.url(), "--plugin", EXAMPLES / "blog_plugin.py")
    assert site.paths[1] == "/posts/a" and "/tag/x" not in site.paths
    assert gossamer.sql("select title, author, published from posts") == [
        (name, "Staff", "2026-01-31") for name in "abc"
    ]


def test_a_list_of_domains_becomes_parquet(gossamer, serve):
    sites = [
        serve(
            {"/": page(*star(9)), "*": lambda request, n=n: reply(f"<p>Site {n} at {request.path}")}
        )
        for n in range(3)
    ]
    (gossamer.home / "domains.csv").write_text(
        "".join(f"{n},{site.name}:{site.port}\n" for n, site in enumerate(sites, 1))
    )
    assert "to pages.parquet" in gossamer.script(EXAMPLES / "broad_crawl.py", "domains.csv")
    assert [len(site.paths) for site in sites] == [5, 5, 5]
