"""What the view `pages` drops because a site repeats it, or because the user says so."""

import json
import random

import duckdb
import pyarrow as pa
from support import released
from support.server import links, reply

from gossamer.jobs.site_template import without_repeats

SLOGAN = "Handmade since 1901"
WARNING = "Contains lead"
WORDS = ["oak", "pine", "birch", "walnut", "cherry", "maple", "ash", "elm", "teak", "beech"]


def product(wood):
    return reply(f"""<title>A table of {wood}</title><div><p>{SLOGAN}</p><h1>A table of {wood}</h1>
        <h2>Details</h2><p class=about>Its top is sawn from one plank of {wood}, é.</p>
        <p>{WARNING}<p><a href="/?on={wood}" rel=nofollow>Report a problem</a>
        <h2>Our promise</h2><p>We repair it for ten years.</p>
        <h2>More</h2><ul><li><a href=/>All tables</a></ul>
        <div>{wood}.txt · Last modified: 2024/01/{len(wood)} by {wood}</div></div>""")


def shop(serve):
    return serve({"/": reply(links(*WORDS))} | {f"/{wood}": product(wood) for wood in WORDS})


def texts(gossamer, *words):
    rows = gossamer.lines("sql", "select url, text, markdown from pages", *words)
    return {row["url"].rpartition("/")[2]: (row["text"], row["markdown"]) for row in rows}


def test_only_repeated_navigation_is_dropped_whatever_the_order_of_the_crawl(gossamer, serve):
    site = shop(serve)
    gossamer.crawl(site.url())
    found = texts(gossamer)
    about = f"Its top is sawn from one plank of elm, é.\n\n{WARNING}"
    promise = "Our promise\n\nWe repair it for ten years."
    assert found["elm"] == (
        f"A table of elm\n\nDetails\n\n{about}\n\n{promise}",
        f"# A table of elm\n\n## Details\n\n{about}\n\n## {promise}",
    )
    exported = map(json.loads, gossamer.run("export", "jsonl", "-o", "-").stdout.splitlines())
    assert sorted(row["text"] for row in exported) == sorted(text for text, _ in found.values())

    other = ("--dir", gossamer.home / "other")
    first, *rest = random.Random(1).sample(["", *WORDS], len(WORDS) + 1)
    gossamer.crawl(site.url(f"/{first}"), "--scope", "page", *other)
    assert SLOGAN in texts(gossamer, *other)[first][0]
    gossamer.crawl(*(site.url(f"/{name}") for name in (first, *rest)), *other)
    assert texts(gossamer, *other) == found


def test_a_page_with_thousands_of_repeats_is_cut_in_little_memory():
    text = "\n\n".join(f"{'é' * 500}{n}\n\nReport" for n in range(2000))
    dropped = [{"text_start": 2 * n + 1, "text_end": 2 * n + 2} for n in range(2000)]
    with duckdb.connect(config={"memory_limit": "100MB"}) as sql:
        sql.register("page", pa.table({"text": [text], "dropped": [dropped]}))
        [(cut,)] = sql.sql(f"SELECT {without_repeats('text')} FROM page").fetchall()
    assert cut == text.replace("\n\nReport", "")


def test_aliases_of_one_page_do_not_make_its_text_a_template(gossamer, serve):
    aliases = [f"/oak?from={n}" for n in range(9)]
    site = serve({"/": reply(links(*aliases))} | dict.fromkeys(aliases, product("oak")))
    gossamer.crawl(site.url())
    assert SLOGAN in texts(gossamer)["oak?from=1"][0]


def test_new_selectors_rebuild_the_text_without_a_request_or_a_change(gossamer, serve):
    site, other = shop(serve), shop(serve)
    gossamer.crawl(site.url(), other.url("/oak"))
    before, requests = texts(gossamer), len(site.paths)
    changes = gossamer.lines("changes")
    gossamer.crawl("--content", "h1, .about", "--drop", "h1")
    assert texts(gossamer)["elm"][0] == "Its top is sawn from one plank of elm, é."
    config = gossamer.home / "settings.toml"
    config.write_text(f'[sites."{other.address}"]\ncontent = ["h2"]\n')
    gossamer.crawl("--config", config)
    rows = gossamer.sql("select text from pages where url like '%/oak' order by length(text)")
    assert [text[:20] for (text,) in rows] == ["Details\n\nOur promise", "Its top is sawn from"]
    assert (len(site.paths), gossamer.lines("changes")) == (requests, changes)
    assert before["elm"][0].startswith("A table")


def test_a_bad_selector_is_refused(gossamer):
    refused = gossamer.crawl("http://127.0.0.1:1/", "--drop", "div >", status=2)
    assert '"div >" is not a CSS selector' in refused.stderr


def test_the_text_of_a_released_crawl_is_rebuilt_and_is_no_change(gossamer):
    released.unpack(1, gossamer.dir)
    changes = gossamer.lines("changes")
    assert gossamer.sql("select count(text) > 0 from pages") == [(True,)]
    assert gossamer.lines("changes") == changes
