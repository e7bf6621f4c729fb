import asyncio
import gc
import re
import time
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest
from lxml import html
from support.living import Living
from support.program import wait_for
from support.server import links, page, reply, star

import gossamer as api


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    return tmp_path / "crawl"


def test_a_crawl_can_be_read_and_steered_from_python(folder, serve):
    web = Living(
        serve, {"/": links("/a", "/skip"), "/a": "<title>A</title><h1>Price</h1><p>It is 5 euros"}
    )
    crawl = api.crawl(
        [web.url()],
        dir=folder,
        delay=timedelta(0),
        max_pages=1e3,
        exclude=re.compile("SKIP", re.I),
        user_agent=None,
    )
    assert [p.url for p in crawl.pages()] == [web.url(), web.url("/a")]
    assert [p.markdown[:7] for p in crawl.pages("title = 'A'")] == ["# Price"]
    counts = api.open(folder).sql("select count(*) n from captures where status = ?", [200])
    gc.collect()
    assert counts.arrow().read_all().to_pylist() == [{"n": 2}]
    assert crawl.why(web.url("/skip")).reason == "pattern" and not crawl.status().waiting
    assert web.site.log[0].header("User-Agent").startswith("Gossamer")

    before = datetime.now(UTC)
    crawl.snapshot("first")
    web.pages["/a"] = "<title>A</title><p>It is 6 euros"
    api.crawl(dir=folder, refresh=True)
    assert [(c.change, c.url) for c in crawl.changes("first")] == [("changed", web.url("/a"))]
    assert "+It is 6 euros" in crawl.diff(web.url("/a")) and len(crawl.history(web.url("/a"))) == 2
    assert "5 euros" in crawl.get(web.url("/a"), at=before).text
    assert crawl.map(lambda p: {"size": len(p.body)}, name="sizes").errors == 0
    assert crawl.sql("select count(*) from sizes").fetchall() == [(2,)]
    assert crawl.export("jsonl", folder / "pages.jsonl").written == 2
    crawl.rollback("first")
    assert "5 euros" in crawl.copy(folder.with_name("copy")).get(web.url("/a")).text
    crawl.block(web.url())
    assert crawl.add(web.url("/b")) == 1 and crawl.check().ok


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"max_page": 5}, 'did you mean "max_pages"'),
        ({"delay": -1}, "not a duration"),
        ({"seeds": [5]}, "not int"),
        ({"plugins": [lambda url: True]}, "has no hook"),
        ({"plugins": {"extract_pages": lambda page: 1}}, "built-in view"),
        ({"plugins": {"accept_url": lambda: 1}}, "one argument"),
    ],
)
def test_bad_arguments_are_named_and_leave_nothing_behind(folder, arguments, message):
    with pytest.raises(api.UsageError, match=message):
        api.crawl(**{"seeds": "http://127.0.0.1:9/", "dir": folder} | arguments)
    assert not folder.exists()


def test_a_stream_holds_the_crawl_back_and_the_next_goes_on_from_there(folder, serve):
    site = serve(star(300))
    pages = api.stream(site.url(), folder, delay=0, per_host=4, ahead=20)
    read = [next(pages).url for _ in range(5)]
    wait_for(lambda: len(site.paths) > 15)
    time.sleep(1.5)
    assert len(site.paths) <= 25
    pages.close()
    assert not api.open(folder).status().running
    read += [p.url for p in api.stream(dir=folder)]
    assert sorted(read) == sorted(map(site.url, site.routes))


def test_a_stream_raises_what_stops_its_crawl(folder):
    with pytest.raises(api.UsageError, match="no crawl"):
        next(api.stream(dir=folder))


def test_the_async_forms_leave_the_loop_free_and_stop_when_cancelled(folder, serve):
    site = serve(star(200))

    async def main():
        running = asyncio.create_task(api.acrawl(site.url(), folder, delay=0.1))
        while len(site.paths) < 3:
            await asyncio.sleep(0.01)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert not (status := api.open(folder).status()).running and 0 < status.pages < 200
        async with aclosing(api.astream(dir=folder, delay=0, ahead=5)) as pages:
            async for fetched in pages:
                assert fetched.text.startswith("Leaf")
                break
        # As in a notebook, whose cells run inside a loop.
        return api.crawl(dir=folder).status().pages

    assert asyncio.run(main()) == 201


def test_a_script_needs_no_main_guard_and_may_leave_a_stream_open(gossamer, serve):
    site = serve(star(300) | {"/": page("/skip", *star(300)), "/skip": reply("No")})
    (script := gossamer.home / "script.py").write_text(f"""
import gossamer
print("ran")
class Picky:
    word = "skip"
    def accept_url(self, url): return self.word not in url
pages = gossamer.stream("{site.url()}", delay=0, plugins=[Picky()])
print(next(pages).url)
next(pages)  # a second page shows that the hook has seen the links of the first
""")
    assert gossamer.python(script).split() == ["ran", site.url()]
    assert gossamer.why(site.url("/skip"))["reason"] == "hook"
    assert not gossamer.json("status")["running"]


def test_a_url_may_be_a_subclass_of_str_as_lxml_gives_it(folder, serve):
    def find_links(page):
        return html.fromstring(page.html).xpath("//@data-next")

    site = serve({"/": reply("<p data-next='/more'>Start"), "/more": reply("<p>More")})
    [seed] = html.fromstring(f"<a href='{site.url()}'>").xpath("//@href")
    crawl = api.crawl([seed], dir=folder, delay=0, plugins=[find_links])
    assert type(seed) is not str and site.paths == ["/", "/more"]
    assert crawl.get(seed).url == seed and crawl.why(seed).state == "fetched"
    assert list(crawl.ls(seed)) and crawl.history(seed)
