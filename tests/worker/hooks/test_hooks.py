import gzip
import json

from support.living import Living
from support.server import links, page, reply, star


def plugin(gossamer, source, name="hooks.py"):
    (gossamer.home / name).write_text(source)
    return "--plugin", name


def test_a_refusal_shows_in_why_and_is_lifted_with_its_plugin(gossamer, serve):
    site = serve(star(3))
    gossamer.crawl(
        site.url(), *plugin(gossamer, "def accept_url(url): return not url.endswith('/1')")
    )
    assert "refused by accept_url in hooks.py" in gossamer.run("why", site.url("/1")).stdout
    assert "give --plugin again" in gossamer.crawl(status=2).stderr and "/1" not in site.paths
    gossamer.crawl("--plugin", "none")
    assert sorted(site.paths) == sorted(site.routes)


def test_a_new_plugin_also_judges_the_urls_that_wait(gossamer, serve):
    site = serve(star(3))
    gossamer.crawl(site.url(), "--max-pages", 1)
    gossamer.crawl(
        "--max-pages", "none", *plugin(gossamer, "def accept_url(url): return url.endswith('/2')")
    )
    assert site.paths == ["/", "/2"]


def test_scores_order_the_fetches(gossamer, serve):
    site = serve(star(6))
    gossamer.crawl(
        site.url(),
        "--max-depth",
        3,
        *plugin(gossamer, "def score_link(link): return 10 ** int(link.anchor[1:]) * link.depth"),
    )
    assert site.paths == ["/", "/5", "/4", "/3", "/2", "/1", "/0"]


def test_a_changed_request_keeps_its_key_out_of_the_archive_and_cannot_split(gossamer, serve):
    site = serve(star(2))
    source = """
def change_request(request):
    request.headers["x-api-key"] = "a\\r\\nEvil: 1" if request.url.endswith("/1") else "key-1414"
    request.headers["user-agent"] = "Other"
"""
    gossamer.crawl(site.url(), *plugin(gossamer, source))
    assert site.paths == ["/", "/0"] and gossamer.why(site.url("/1"))["reason"] == "hook"
    assert {(r.header("X-Api-Key"), r.header("User-Agent")) for r in site.log} == {
        ("key-1414", "Other")
    }
    assert b"key-1414" not in gzip.decompress(gossamer.warcs[0].read_bytes())


def test_an_exception_fails_one_page_until_the_hook_is_fixed(gossamer, serve, on_either_table):
    site = serve({"/": page("/bad"), "/bad": page("/last"), "/last": reply("<p>End")})
    source = "def extract(page):\n    print('noise')\n    return {'n': 1 / %s}"
    done = gossamer.run(
        "crawl",
        site.url(),
        "--delay",
        0,
        "--json",
        *plugin(gossamer, source % "('bad' not in page.url)"),
    )
    assert f"failed on {site.url('/bad')}" in done.stderr and "ZeroDivisionError" in done.stderr
    assert json.loads(done.stdout)["errors_by_cause"] == {"hook": 1}
    assert gossamer.sql("select url from items") == [(site.url(),), (site.url("/last"),)]
    gossamer.crawl(*plugin(gossamer, source % 1))
    assert gossamer.sql("select count(*), sum(n) from items") == [(3, 3)]


def test_extracted_rows_follow_versions_snapshots_and_prunes(gossamer, serve):
    web = Living(serve, {"/": links("/a"), "/a": "<b>5</b>"})
    flags = plugin(
        gossamer, "def extract_prices(page): return [{'price': int(b)} for b in page.css('b')]"
    )
    gossamer.crawl(web.url(), *flags)
    gossamer.run("snapshot", "old")
    for price in (6, 7, 7):
        web.pages["/a"] = f"<b>{price}</b>"
        gossamer.crawl("--refresh", *flags)
    gossamer.run("prune", "--keep", 1)
    assert gossamer.sql("select price from prices") == [(7,)]
    assert gossamer.sql("select price from prices", "--at", "old") == [(5,)]


def test_an_installed_plugin_is_loaded_by_its_entry_point(gossamer, serve):
    site, packages = serve(star(2)), gossamer.home / "packages"
    (about := packages / "picky-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: picky\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[gossamer.plugins]\npicky = picky:Picky\n")
    (packages / "picky.py").write_text("class Picky:\n    def accept_url(self, url): return False")
    gossamer.env["PYTHONPATH"] = f"{packages}:{gossamer.env.get('PYTHONPATH', '')}"
    assert "(picky)" in gossamer.crawl(site.url(), "--plugin", "pick", status=2).stderr
    gossamer.crawl(site.url(), "--plugin", "picky")
    assert site.paths == ["/"]


def test_a_misspelt_hook_is_pointed_out_and_a_settings_file_finds_its_plugin(gossamer, serve):
    site = serve(star(1))
    (gossamer.home / "conf").mkdir()
    plugin(gossamer, "def accept_urls(url): pass\ndef extract(page): return 1", "conf/a.py")
    (gossamer.home / "conf/crawl.toml").write_text('plugin = "a.py"')
    assert (
        "did you mean accept_url"
        in gossamer.crawl(site.url(), "--config", "conf/crawl.toml").stderr
    )
    assert gossamer.sql("select sum(value) from items") == [(2,)]
