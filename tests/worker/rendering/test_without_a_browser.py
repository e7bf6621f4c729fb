"""A crawl that is to render, on a machine that has no browser."""

import re

import pytest
from support.browser import browser_path
from support.program import wait_for
from support.server import page, reply

import gossamer as api
from gossamer.errors import GossamerError

SHELL = '<body><script>document.write("<a href=/" + "ok>On</a>")</script>'


def test_the_error_comes_before_the_crawl_and_says_how_to_get_one(gossamer, serve):
    site = serve({"/": page()})
    (gossamer.home / "crawl.toml").write_text('render = "auto"\nbrowser = "bin/chrome"')
    for flags in (("--render", "always", "--browser", "bin/chrome"), ("--config", "crawl.toml")):
        assert "install" in gossamer.crawl(site.url(), *flags, status=1).stderr
    with pytest.raises(GossamerError, match="install"):
        api.crawl(site.url(), gossamer.dir, render="auto", browser=gossamer.home / "chrome")
    assert "auto, always, off" in gossamer.crawl(site.url(), "--render", "on", status=2).stderr
    assert site.log == [] and not gossamer.dir.exists()


def test_a_browser_that_does_not_start_stops_the_crawl_and_its_pages_wait(gossamer, serve):
    site = serve({"/": page("/1", "/2"), "*": reply(SHELL)})
    done = gossamer.crawl(site.url(), "--render", "auto", "--browser", "true", status=1)
    assert "did not start" in done.stderr
    assert gossamer.why(site.url("/1"))["state"] != "fetched"


@pytest.mark.cold_start
def test_without_rendering_a_route_is_an_ordinary_fragment(gossamer, serve):
    site = serve({"/": page("#/a", "/b#!c"), "/b": page()})
    gossamer.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = gossamer.crawl(site.url("/#/start")).stderr
    del gossamer.env["PYTHONPROFILEIMPORTTIME"]
    assert "gossamer.worker.loop" in imported
    assert not re.search(r"gossamer\.render|worker\.rendering|render_learner|playwright", imported)
    assert gossamer.captured() == [site.url("/"), site.url("/b")]
    assert gossamer.why(site.url("/b#!c"))["state"] == "fetched"


@pytest.mark.timeout(400)
def test_a_worker_leaves_a_site_that_needs_one_to_another(gossamer, serve, postgres):
    browser = browser_path()
    app, static = serve({"/": reply(SHELL), "/ok": page()}), serve({"/": page("/a"), "/a": page()})
    table = {"GOSSAMER_TABLE": postgres.new_database(), "GOSSAMER_ARCHIVE": str(gossamer.dir)}
    gossamer.env |= table
    gossamer.crawl(app.url(), static.url(), "--render", "auto", "--engine", "none")
    path, gossamer.env["PATH"] = gossamer.env["PATH"], str(gossamer.home)
    plain = gossamer.start("worker")
    wait_for(lambda: "has a browser" in gossamer.run("cluster").stdout, plain)
    assert static.paths == ["/", "/a"] and app.paths == ["/"]
    assert gossamer.json("status")["outcome"] == "running"
    gossamer.env["PATH"] = path
    gossamer.run("worker", "--browser", browser)
    assert plain.wait(60) == 0 and "/ok" in app.paths
    assert gossamer.json("status")["waiting"] == 0
