"""An earlier export of chunks and the changes since then add up to exactly a fresh export."""

import json
import random
from datetime import UTC, datetime

import pytest
from support.living import Living
from support.server import links, redirect, reply, text

import gossamer as api

WORDS = [
    "oar",
    "keel",
    "mast",
    "tide",
    "rope",
    "sail",
    "deck",
    "hull",
    "buoy",
    "helm",
    "knot",
    "port",
    "reef",
    "gale",
    "dock",
    "wake",
]
MENU = "<p><a href=/>Report a problem</a>"
DENIALS = (reply("", 403), reply("", 404), reply("", 501), redirect("/", 302))
FILTERS = (
    {"chunk_size": 120},
    {"distinct": True, "where": "title < 'p' or length(text) > 400"},
)


class RandomSite:
    """Pages of random words, and the ways in which they can change."""

    def __init__(self, serve, seed):
        self.random, self.web = random.Random(seed), Living(serve, {})
        self.pages = {f"/{n}": self._new_page() for n in range(8)}
        self.robots, self.selectors = [], {}
        self.publish()

    def words(self, count):
        return " ".join(self.random.choices(WORDS, k=count))

    def _new_page(self):
        parts = {name: self.words(2) for name in ("title", "h1", "h2")}
        parts |= {name: self.words(self.random.randint(9, 40)) for name in ("a", "b", "aside")}
        return parts | {"head": "", "menu": MENU}

    def publish(self):
        template = (
            "{head}<title>{title}</title><main><h1>{h1}</h1><p>{a}.<section><h2>{h2}</h2>"
            "<p>{b}.<p class=private>{aside}.</section>{menu}</main>"
        )
        self.web.pages = {path: template.format(**parts) for path, parts in self.pages.items()}
        self.web.pages["/"] = links(*self.pages)
        self.web.site.routes["/robots.txt"] = text("\n".join(["User-agent: *", *self.robots]))

    def edit(self, kind):
        choice, routes = self.random.choice, self.web.site.routes
        page = self.pages[path := choice(list(self.pages))]
        if kind in ("title", "h1", "h2", "a", "b"):
            page[kind] = self.words(len(page[kind].split()))
        elif kind == "add":
            self.pages[f"/{len(self.pages)}x"] = self._new_page()
        elif kind == "copy":
            self.pages[path] = dict(choice(list(self.pages.values())))
        elif kind == "deny":
            routes[path] = choice(DENIALS)
        elif kind == "opt out":
            page["head"] = "<meta name=robots content=noai>"
        elif kind == "robots":
            self.robots.append(choice([f"Disallow: {path}", f"Content-Usage: {path} train-ai=n"]))
        elif kind == "menu":  # it goes from most pages, or comes back, so others' text changes
            menu = "" if page["menu"] else MENU
            for other in self.random.sample(list(self.pages.values()), 6):
                other["menu"] = menu
        elif kind == "selectors":
            ways = [{"drop": [".private"]}, {"content": "section"}, {"drop": ["h2"]}]
            self.selectors = choice([way for way in ways if way != self.selectors])
        elif kind == "relent":
            self.robots, page["head"] = [], ""
            self.web.site.routes = {"*": routes["*"]}


EDITS = ("title", "h1", "h2", "a", "b", "add", "copy", "deny", "opt out", "robots", "menu")
EDITS += ("selectors", "relent")


def export(crawl, path, **options):
    crawl.export("chunks", path, **options)
    return list(map(json.loads, path.read_text().splitlines()))


def by_id(rows):
    return {row["id"]: row for row in rows}


def applied(index, delta):
    """Also checks that each change is needed, and is of the right kind."""
    index = dict(index)
    for row in map(dict, delta):
        change, old = row.pop("change"), index.pop(row["id"], None)
        assert (old is None) == (change == "added") and (change == "removed" or row != old)
        if change != "removed":
            index[row["id"]] = row
    return index


@pytest.mark.parametrize("seed", range(2))
def test_the_changes_to_a_random_site_give_exactly_a_fresh_export(gossamer, serve, seed):
    site, out, options = RandomSite(serve, seed), gossamer.home / "out.jsonl", FILTERS[seed % 2]
    gossamer.crawl(site.web.url())
    crawl, kinds = api.open(gossamer.dir), set()
    index = by_id(export(crawl, out, **options))
    edits = site.random.sample(EDITS * 2, 2 * len(EDITS))
    for round_ in range(5):
        crawl.snapshot(name := f"round-{round_}")
        since = site.random.choice([name, datetime.now(UTC)])
        for kind in edits[round_::5]:
            site.edit(kind)
        site.publish()
        api.crawl(dir=gossamer.dir, refresh=True, **site.selectors)
        delta = export(crawl, out, since=since, **options)
        index, kinds = applied(index, delta), kinds | {row["change"] for row in delta}
        assert index == by_id(export(crawl, out, **options)), edits[round_::5]
    assert kinds == {"added", "updated", "removed"}


@pytest.mark.usefixtures("on_either_table")
def test_changes_since_a_time_outlast_new_selectors_and_a_rollback_but_not_a_prune(gossamer, serve):
    web = Living(serve, {"/": "<h1>Keys</h1><p>Old words<p class=private>Under the pot"})

    def chunks(*words):
        return gossamer.lines("export", "chunks", *words)

    gossamer.crawl(web.url())
    gossamer.run("snapshot", "first")
    web.pages["/"] = web.pages["/"].replace("Old", "New")
    gossamer.crawl("--refresh")
    index, then = by_id(chunks()), datetime.now(UTC).isoformat()
    gossamer.run("rollback", "first")
    gossamer.crawl("--drop", ".private")

    delta = chunks("--since", then)
    assert applied(index, delta) == by_id(chunks())
    assert "pot" not in str(delta) and not list(gossamer.dir.glob("parquet/_pages*/*"))
    for snapshot in gossamer.lines("snapshot"):
        gossamer.run("snapshot", "--delete", snapshot["name"])
    gossamer.run("prune", "--keep", 1)
    assert "pruned" in gossamer.run("export", "chunks", "--since", then, status=1).stderr
    assert chunks("--since", datetime.now(UTC).isoformat()) == []
