"""A browser pool whose network is a plain HTTP client, and pages with scripts to give it."""

import asyncio
import json
import time

import aiohttp
import lxml.html
import psutil

from gossamer.fetch.cookies import CookieJar
from gossamer.render.interface import (
    Answer,
    BrowserRequest,
    RenderFailed,
    RequestKind,
    find_browser,
)
from gossamer.render.pool import BrowserPool
from support.outside import program
from support.server import reply

LINK = """const link = (href, parent = document.body) => parent.appendChild(
    Object.assign(document.createElement("a"), {href, textContent: href, style: "display: block"}));
const load = (...request) => fetch(...request).then(response => response.json());"""


def scripted(code, body="", *headers):
    """A page whose script may call link(href) and load(url)."""
    html = (
        f'<!DOCTYPE html><body><p>Notes</p><div id="root"></div>{body}<script>{LINK}{code}</script>'
    )
    return reply(html, 200, *headers)


def data(value, *headers):
    return reply(json.dumps(value), 200, *headers, type="application/json")


def hrefs(rendering):
    assert not isinstance(rendering, RenderFailed), rendering
    return lxml.html.fromstring(rendering.html).xpath("//a/@href")


def browser_path():
    program("chromium")
    return find_browser(None)


def browser_processes(parent=None):
    """The main process of each browser below `parent`."""
    found = []
    for process in psutil.Process(parent).children(recursive=True):
        words = (
            " ".join(process.as_dict(["cmdline"])["cmdline"] or []) if process.is_running() else ""
        )
        if "--remote-debugging-pipe" in words and "--type=" not in words:
            found.append(process)
    return [process for process in found if process.parent() not in found]  # a wrapper may start it


class LoopbackNetwork:
    """Fetches from the sites that it is given, and refuses the rest."""

    def __init__(self, *sites):
        self._origins = tuple(site.url() for site in sites)
        self.jar, self.asked = CookieJar(), []

    async def fetch(self, request):
        self.asked.append(request)
        if not request.url.startswith(self._origins):
            return None
        cookies = self.jar.header_for(request.url, time.time())
        async with aiohttp.request(
            request.method,
            request.url,
            headers=request.headers + ([("Cookie", cookies)] if cookies else []),
            data=request.body or None,
            allow_redirects=False,
        ) as response:
            self.set_cookies(request.url, "\n".join(response.headers.getall("Set-Cookie", [])))
            return Answer(response.status, list(response.headers.items()), await response.read())

    def cookies(self, url):
        return [cookie for cookie in self.jar.cookies() if f"//{cookie.domain}:" in url]

    def set_cookies(self, url, set_cookie):
        self.jar.receive(url, set_cookie, time.time())


class Reader:
    """Fetches pages and renders them, side by side. A failure is returned in its page's place."""

    def __init__(self, tabs=4, path=None):
        self._runner = asyncio.Runner()
        self.pool = BrowserPool(path or browser_path(), "Gossamer/test", tabs)

    def read(self, site, *paths, network=None):
        async def read_all():
            shared = network or LoopbackNetwork(site)
            return await asyncio.gather(*(self._read(site.url(path), shared) for path in paths))

        return self._runner.run(read_all())

    def wait(self, seconds):
        self._runner.run(asyncio.sleep(seconds))

    def close(self):
        self._runner.run(self.pool.close())
        self._runner.close()

    async def _read(self, url, network):
        request = BrowserRequest(url.partition("#")[0], "GET", [], b"", RequestKind.DOCUMENT)
        try:
            return await self.pool.render(url, await network.fetch(request), network)
        except RenderFailed as failure:
            return failure
