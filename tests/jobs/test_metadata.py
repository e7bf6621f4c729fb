"""The views `metadata` and `structured`, through the commands."""

import csv
import json
import shlex

from support.docs import blocks
from support.server import links, reply

import gossamer as api


def script(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def product(name, offers, **more):
    return {"@type": "Product", "name": name, "offers": offers, **more}


def story(author):
    about = {"@type": "NewsArticle", "author": author, "datePublished": "2020-01-02T03:00+02:00"}
    return reply(f"{script(about)}<meta property=og:image content=/i.png><p>A story by {author}")


def test_the_recipe_goes_from_a_shop_to_its_prices(gossamer, serve):
    offer = {"@type": "Offer", "price": "9.50"}
    card = """<div itemscope itemtype="https://schema.org/Product">
        <a itemprop=name href=/1>Café
        table</a><p itemprop=offers itemscope itemtype="https://schema.org/Offer">
        <b itemprop=price content="1200.00">1.200 €</b></div>"""
    graph = [product("Desk", {"@id": "#offer"}), offer | {"@id": "#offer"}]
    pages = {
        "/1": card,
        "/2": script(
            product("Salt &amp; pepper", offer, review={"itemReviewed": product("x", [])})
        ),
        "/3": script(product("Lamp", [{"price": 20}, offer]) | {"@type": ["Book", "Product"]}),
        "/4": script({"@graph": graph}),
        "/5": script(product("=Shoe", {"@type": "AggregateOffer", "lowPrice": 5})),
    }
    site = serve({"/": reply(card.encode() + links(*pages))} | {p: reply(pages[p]) for p in pages})
    (recipe,) = [block for block in blocks("docs/datasets.md", "sh") if "prices.csv" in block]
    crawl, query = recipe.replace("https://shop.example.org", site.origin).split("\n", 1)
    gossamer.crawl(*shlex.split(crawl)[2:])
    assert shlex.split(crawl)[:2] == ["gossamer", "crawl"]
    _, *words, redirection, _ = shlex.split(query)
    assert redirection == ">"
    assert list(csv.reader(gossamer.run(*words).stdout.splitlines())) == [
        ["name", "price"],
        ["'=Shoe", "5"],
        ["Café table", "1200.00"],
        ["Desk", "9.50"],
        ["Lamp", "20"],
        ["Salt & pepper", "9.50"],
    ]


def test_metadata_follows_snapshots_a_rollback_and_a_prune(gossamer, serve):
    site = serve({"/": story("Ann")})
    gossamer.crawl(site.url())
    crawl = api.open(gossamer.dir)
    query = "select author, data->>'author' from metadata join structured using (url) where type = 'NewsArticle'"
    crawl.snapshot("first")
    site.routes["/"] = story("Bob")
    gossamer.crawl("--refresh")
    assert crawl.sql(query).fetchall() == [("Bob", "Bob")]
    assert crawl.sql(query, at="first").fetchall() == [("Ann", "Ann")]
    crawl.rollback("first")
    assert crawl.sql(query).fetchall() == [("Ann", "Ann")]
    crawl.delete_snapshot("first")
    site.routes["/"] = story("Cy")
    gossamer.crawl("--refresh")
    assert crawl.prune(keep=1).captures
    assert not list(gossamer.dir.glob("parquet/_*/*"))
    assert crawl.sql(query).fetchall() == [("Cy", "Cy")]


def test_a_users_view_wins_and_the_export_keeps_its_metadata(gossamer, serve):
    site = serve({"/": story("Ann")})
    hook = "def extract_structured(page): return {'lead': page.select('p')[0]}"
    (gossamer.home / "hook.py").write_text(hook)
    gossamer.crawl(site.url(), "--plugin", "hook.py")
    crawl, out = api.open(gossamer.dir), gossamer.home / "pages.jsonl"
    assert crawl.sql("select lead from structured").fetchall() == [("A story by Ann",)]
    assert crawl.sql("select author from metadata").fetchall() == [("Ann",)]
    crawl.map(lambda page: {"author": page.select("p")}, name="metadata")
    assert crawl.sql("select author from metadata").fetchall() == [(["A story by Ann"],)]
    for where in (None, "pages.capture > 0 and url like 'http%'", "published > '2020-01-01'"):
        assert crawl.export("jsonl", out, where=where).written == 1
        assert list(json.loads(out.read_text()).items())[-4:] == [
            ("author", "Ann"),
            ("published", "2020-01-02T01:00:00Z"),
            ("modified", None),
            ("image", site.url("/i.png")),
        ]
    assert crawl.export("jsonl", out, where="author = 'Bob'").written == 0


def test_text_that_outlives_its_record_is_exported_without_metadata(gossamer, serve, caplog):
    gossamer.crawl(serve({"/": story("Ann")}).url())
    crawl, out = api.open(gossamer.dir), gossamer.home / "pages.jsonl"
    crawl.sql("from pages")
    gossamer.warcs[0].unlink()
    exported = crawl.export("jsonl", out)
    assert (exported.written, exported.left_out) == (1, 0)
    assert json.loads(out.read_text())["author"] is None
    assert "The metadata of 1 page cannot be read" in caplog.text
