import json
import random

import duckdb
import pyarrow as pa
import pytest
from support import single_pages
from support.server import page, reply

import gossamer as api
from gossamer.jobs import extractors
from gossamer.jobs.duplicates import DUPLICATES, sketch
from gossamer.jobs.extractors import SCHEMAS


def sentences(seed, count=30):
    rng = random.Random(seed)
    words = [
        "".join(rng.choices("etaoinshrdlucmp", k=rng.randint(2, 8))) for _ in range(12 * count)
    ]
    return [" ".join(words[at : at + 12]) + "." for at in range(0, len(words), 12)]


TEMPLATE = " ".join(sentences(0))
COLOURS = [a + b for a in ("", "pale ", "dark ", "warm ", "cold ", "deep ") for b in "ABCDEFGHIJ"]


def duplicates(pages, seed=0):
    """Each page is a path, a title, a text and perhaps its canonical path."""
    rows = [
        {"url": f"http://h{path}", "title": title, "text": text, **sketch(title, text)}
        | {"canonical": f"http://h{canonical[0]}" if canonical else None}
        for path, title, text, *canonical in pages
    ]
    return duplicates_among(rows, seed)


def duplicates_among(rows, seed=0):
    random.Random(seed).shuffle(rows)
    rows = [row | {"capture": number} for number, row in enumerate(rows)]
    with duckdb.connect() as sql:
        sql.register("_of_pages", pa.Table.from_pylist(rows, SCHEMAS["pages"]))
        sql.execute("CREATE VIEW _current AS SELECT capture, url FROM _of_pages")
        return {rows[row[0]]["url"][8:]: row[1][8:] for row in sql.sql(DUPLICATES).fetchall()}


@pytest.mark.parametrize(
    "product",
    [
        lambda n: (f"Shirt {COLOURS[n]}", TEMPLATE),
        lambda n: ("Shop", f"Shirt\n\n{TEMPLATE} It costs ${n}.99 today."),
        lambda n: ("Shop", f"Shirt\n\nColour: {COLOURS[n]}\n\n{TEMPLATE}", "/0"),
        lambda n: ("Shop", "Shirt\n\n" + f"Colour: {COLOURS[n]}\n\n" * bool(n) + TEMPLATE, "/0"),
        lambda n: ("Shop", f"Shirt\n\n{TEMPLATE} Its colour is {COLOURS[n]} all over."),
        lambda n: ("Bus", "\n".join(f"Stop  {hour}:{n:02}" for hour in range(24))),
        lambda n: ("店", "丈夫で軽い綿のシャツです。" * 30 + f"9:30より{n}円で販売します。"),
    ],
    ids=["name", "price", "colour", "added line", "colour in prose", "timetable", "japanese"],
)
def test_products_of_one_template_are_distinct_and_their_aliases_are_not(product):
    pages = [(f"/{n}", *product(n)) for n in range(60)]
    assert duplicates([*pages, ("/7?ref=mail", *product(7))]) == {"/7?ref=mail": "/7"}


@pytest.mark.parametrize("seed", range(3))
def test_aliases_lead_to_the_canonical_or_plainest_url_in_any_order(seed):
    def article(number, end="Served at 10:15:01"):
        return f"Story {number}\n\n{' '.join(sentences(number))}\n\n{end}"

    items = [f"Item {colour} for ${n}" for n, colour in enumerate(COLOURS)]
    reworded = article(1).replace(sentences(1)[5], "This sentence now has quite other words in it.")
    pages = [
        ("/a/", "A", article(1)),
        ("/a/index.html", "A", article(1, "Served at 9:15:44 PM")),
        ("/?p=1", "A", article(1, "Served at 10:16:00 9f86d081884c7d659a2feaa0")),
        ("/a/reworded", "A", reworded),
        ("/print/1", "Print: A", article(1) + "\n\nPrinted from our site"),
        ("/b", "B", article(2), "/stories/b?id=2"),
        ("/stories/b?id=2", "B", article(2)),
        ("/list", "All", "\n".join(items)),
        ("/list?sort=price", "All", "\n".join(reversed(items))),
    ]
    assert duplicates(pages, seed) == {
        **dict.fromkeys(["/a/index.html", "/?p=1", "/a/reworded", "/print/1"], "/a/"),
        "/b": "/stories/b?id=2",
        "/list?sort=price": "/list",
    }


def lesson(title="Oars", head="", after=""):
    return f"<title>{title}</title>{head}<h1>Oars</h1><p>{TEMPLATE}</p>{after}"


def listed(*names, ending=""):
    return "<ul>" + "".join(f'<li><a href="/{name}{ending}">{name}</a>' for name in names) + "</ul>"


@pytest.mark.parametrize(
    ("first", "host", "second", "are_copies"),
    [
        (lesson("Oars | Coast News"), "g", lesson("The Harbour Gazette - Oars"), True),
        (lesson(), "h", lesson("Oars | Gazette"), True),
        (lesson("Oars | News"), "h", lesson("Oars | Post", "<meta property=og:site_name content=Post>"), True),
        (lesson(after=listed("Part 1", "Part 3")), "h", lesson(after=listed("Keels", "Sails")), True),
        (lesson("Oars - Red"), "h", lesson("Oars - Blue"), False),
        (lesson(after=listed(*"ABCDEF")), "h", lesson(after=listed(*"GHIJKL")), False),
        (lesson(after=listed("A", ending=".pdf")), "h", lesson(after=listed("B", ending=".pdf")), False),
    ],
    ids=["syndicated", "suffix", "declared name", "pager", "variant", "listing", "download"],
)  # fmt: skip
def test_a_sites_name_and_a_pager_are_no_facts(first, host, second, are_copies):
    rows = [
        next(extractors.pages(single_pages.page(html))) | {"url": url}
        for url, html in (("http://h/a", first), (f"http://{host}/bb", second))
    ]
    assert duplicates_among(rows) == ({"/bb": "/a"} if are_copies else {})


def test_every_export_keeps_the_best_of_the_chosen_pages(gossamer, serve):
    paths = ["/a?view=long", "/a/index.html", "/a/"]
    site = serve({"/": page(*paths), "*": reply(f"<h1>Story</h1><p>{TEMPLATE}")})
    gossamer.crawl(site.url())
    crawl, out = api.open(gossamer.dir), gossamer.home / "out"
    for where, kept in (("url like '%/a%'", "/a/"), ("url ~ '.*/a..+'", "/a/index.html")):
        for format_ in ("jsonl", "cdxj"):
            crawl.export(format_, out, where=where, distinct=True)
            (line,) = out.read_text().splitlines()
            assert json.loads(line[line.index("{") :])["url"] == site.url(kept)
