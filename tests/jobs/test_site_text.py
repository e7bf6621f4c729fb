"""What the view `pages` drops because a site repeats it, or because the user says so."""

import json
import random

from support import released
from support.server import links, reply

SLOGAN = "Everything that we sell is made by hand in our own workshop, and is sent within two days."
WORDS = ["oak", "pine", "birch", "walnut", "cherry", "maple", "ash", "elm", "teak", "beech"]


def product(wood):
    return reply(f"""<title>A table of {wood}</title><div><p>{SLOGAN}</p><h1>A table of {wood}</h1>
        <h2>Details</h2><p class=about>Its top is sawn from one plank of {wood}, é.</p>
        <h2>Our promise</h2><p>We repair it for ten years.</p></div>""")


def shop(serve):
    return serve({"/": reply(links(*WORDS))} | {f"/{wood}": product(wood) for wood in WORDS})


def texts(gossamer, *words):
    rows = gossamer.lines("sql", "select url, text, markdown from pages", *words)
    return {row["url"].rpartition("/")[2]: (row["text"], row["markdown"]) for row in rows}


def test_repeated_blocks_are_dropped_whatever_the_order_of_the_crawl(gossamer, serve):
    site = shop(serve)
    gossamer.crawl(site.url())
    found = texts(gossamer)
    about = "Its top is sawn from one plank of elm, é."
    assert found["elm"] == (
        f"A table of elm\n\nDetails\n\n{about}",
        f"# A table of elm\n\n## Details\n\n{about}",
    )
    exported = map(json.loads, gossamer.run("export", "jsonl", "-o", "-").stdout.splitlines())
    assert sorted(row["text"] for row in exported) == sorted(text for text, _ in found.values())

    other = ("--dir", gossamer.home / "other")
    first, *rest = random.Random(1).sample(["", *WORDS], len(WORDS) + 1)
    gossamer.crawl(site.url(f"/{first}"), "--scope", "page", *other)
    assert SLOGAN in texts(gossamer, *other)[first][0]
    gossamer.crawl(*(site.url(f"/{name}") for name in (first, *rest)), *other)
    assert texts(gossamer, *other) == found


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
