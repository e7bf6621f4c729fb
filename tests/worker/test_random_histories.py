"""Whatever runs, faults and kills came before, a last run leaves all that a new crawl would get."""

import os
import random
import signal
import sqlite3
from contextlib import closing, suppress

import pytest
from support.server import HANG_UP, redirect, reply, text, urlset
from support.server import closing as hangs_up

SEEDS = range(int(os.environ.get("RANDOM_HISTORIES", "10")))
FAULTS = [reply("", 500), reply("", 503), HANG_UP, hangs_up(reply("x" * 99)[:-50])]
FIND_LINKS = "def find_links(page): return page.css('cite')"


class RandomSite:
    """Pages in two folders, with images, films, redirects, a sitemap and links for a hook."""

    def __init__(self, serve, rng):
        self.site = serve({"*": self._answer})
        self.faults, self.kill = {}, None
        self.pages = ["/d/", *(f"/{rng.choice('dddo')}/{rng.choice('abc')}{n}" for n in range(24))]
        self._answers = {path: self._page(rng, n) for n, path in enumerate(self.pages)}
        for path in rng.sample(self.pages[1:], 3):
            self._answers[path] = redirect(rng.choice(self.pages))
        self._answers["/map.xml"] = reply(urlset(self.site.url(self.pages[-1])), type="text/xml")
        rules = f"User-agent: picky\nDisallow: /d/c\nSitemap: {self.site.url('/map.xml')}"
        self.site.routes["/robots.txt"] = text(rules)

    def _page(self, rng, number):
        # Most links go to the next few pages, so that depths differ and there are detours.
        near = self.pages[number + 1 : number + 6] or self.pages
        targets = [*rng.choices(near, k=2 if number else 4), rng.choice(self.pages[: number + 1])]
        extras = [
            f"<img src='/i/{number}.png'>",
            f"<a href='/i/{rng.randrange(9)}.png'>Picture</a>",
            f"<link rel=stylesheet href='/i/{number}.css'>",
            f"<a href='/d/{number}.mp4'>Film</a>",
            f"<cite>{rng.choice(self.pages)}</cite>",
        ]
        anchors = "".join(f"<a href='{target}'>{target}</a>" for target in targets)
        return reply(f"<h1>Page {'x' * number}</h1>{anchors}{''.join(rng.sample(extras, 2))}")

    def _answer(self, request):
        if self.kill:
            self.kill(request)
        if faults := self.faults.get(request.path):
            return fault(request) if callable(fault := faults.pop()) else fault
        kind = request.path.rpartition(".")[2]
        if kind == "css":
            return reply(f"a {{ background: url({request.path}.png) }}", type="text/css")
        other = reply(request.path, type="video/mp4" if kind == "mp4" else "image/png")
        return self._answers.get(request.path, other)


def random_settings(rng):
    return [
        *("--scope", rng.choice(["page", "prefix", "prefix", "host", "host", "host"])),
        *("--max-depth", rng.choice(["none", "none", 1, 2, 3, 4, 5])),
        *("--exclude", rng.choice(["", "", "/b", "[37]$", "png"])),
        *("--include", rng.choice(["", "", "", "/[ab]"])),
        *("--user-agent", rng.choice(["Plain", "Plain", "Plain", "Picky"])),
        *("--plugin", rng.choice(["none", "none", "links.py"])),
        *("--per-host", rng.choice([1, 3])),
        *(rng.choice([f"--{name}", f"--no-{name}"]) for name in ("assets", "media", "sitemaps")),
    ]


def change_some(rng, settings):
    """A run mostly changes one or two settings, so that no other change hides what one misses."""
    new, changed = random_settings(rng), list(settings)
    for at in rng.sample([*range(1, 14, 2), 14, 15, 16], rng.choice([0, 1, 1, 2, 4])):
        changed[at] = new[at]
    return changed


def stored(folder):
    with closing(sqlite3.connect(folder / "table.sqlite")) as db:
        whole = "status = 200 AND truncated IS NULL AND url NOT LIKE '%robots.txt'"
        return [url for (url,) in db.execute(f"SELECT url FROM captures WHERE {whole}")]


def kill_after(requests, process):
    def count(request):
        nonlocal requests
        if (requests := requests - 1) == 0:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    return count


@pytest.mark.parametrize("seed", SEEDS)
def test_a_last_run_leaves_what_a_new_crawl_gets_and_no_page_is_fetched_twice(
    gossamer, serve, seed
):
    rng = random.Random(seed)
    web, settings, archived = RandomSite(serve, rng), random_settings(rng), set()
    (gossamer.home / "links.py").write_text(FIND_LINKS)
    command = ["crawl", web.site.url("/d/"), "--delay", 0, "--max-outage", 1]

    def run(*words, kill=None):
        web.site.log.clear()
        crawl = gossamer.start(*command, *words)
        web.kill = kill and kill_after(kill, crawl)
        assert "Traceback" not in (errors := crawl.communicate(timeout=120)[1]), errors
        assert not archived & set(map(web.site.url, web.site.paths))
        archived.update(stored(gossamer.dir))
        return crawl.returncode

    for _ in range(rng.randint(2, 3)):
        web.faults = {
            path: rng.choices(FAULTS, k=rng.choice([1, 1, 1, 1, 9]))
            for path in rng.sample(web.pages[:12], rng.randint(0, 2))
        }
        limit = rng.choice(["none", "none", 3, 10])
        run(*settings, "--max-pages", limit, kill=rng.choice([None, None, rng.randint(2, 12)]))
        settings = change_some(rng, settings)
    web.faults = {}
    assert run(*settings, "--max-pages", "none") == 0
    gossamer.run(*command, *settings, "--dir", "new")
    assert set(stored(gossamer.home / "new")) - archived == set()
    assert len(stored(gossamer.dir)) == len(archived)
    assert gossamer.json("status")["waiting"] == 0


LIMITS = {"--max-pages": (2, 9), "--max-pages-per-site": (2, 9), "--max-bytes": (500, 4000)}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_refresh_checks_each_stored_page_once_whatever_the_limits(gossamer, serve, seed):
    rng = random.Random(seed)
    web, settings = RandomSite(serve, rng), random_settings(rng)
    (gossamer.home / "links.py").write_text(FIND_LINKS)
    web.site.routes["/start"] = redirect("/d/")
    start = web.site.url(rng.choice(["/d/", "/start"]))
    limit = list(LIMITS)[seed % len(LIMITS)]
    most = rng.randint(*LIMITS[limit])
    gossamer.crawl(start, *settings, limit, most)
    for _ in range(2):
        before = set(stored(gossamer.dir)) & set(map(web.site.url, web.pages))
        web.site.log.clear()
        gossamer.crawl("--refresh", *settings, limit, most)
        asked = list(map(web.site.url, web.site.paths))
        assert before and {url: asked.count(url) for url in before} == dict.fromkeys(before, 1)
        assert limit == "--max-bytes" or gossamer.json("status")["pages"] <= most
        most += rng.choice([0, 2])
