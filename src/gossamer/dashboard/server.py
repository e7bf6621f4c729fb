"""The dashboard's routes, served from a thread of their own."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from importlib.resources import files
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from gossamer.api.handle import Crawl
from gossamer.dashboard import views
from gossamer.dashboard.guard import guard, is_loopback
from gossamer.dashboard.metrics import metrics
from gossamer.errors import GossamerError, UsageError, describe
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.queries import site_list
from gossamer.text import json_text

_STATIC = {
    "/": ("index.html", "text/html"),
    "/app.js": ("app.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}


class _Sites(msgspec.Struct):
    """The query parameters of GET /api/sites."""

    search: str = ""
    sort: str = "waiting"
    order: Literal["asc", "desc"] = "desc"
    page: int = 0


class _Url(msgspec.Struct):
    """The query parameters of GET /api/url."""

    url: str


class _Hold(msgspec.Struct):
    """The body of POST /api/site."""

    site: str
    action: Literal["pause", "resume", "block"]


class _Seeds(msgspec.Struct):
    """The body of POST /api/seeds."""

    urls: list[str]


def _json(kind: type[Any], work: Callable[[Any], Any]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            if request.method == "GET":
                asked = msgspec.convert(dict(request.query), kind, strict=False)
            elif request.content_type == "application/json":
                asked = msgspec.json.decode(await request.read(), type=kind)
            else:
                raise UsageError("send application/json")
            status, answer = 200, await asyncio.to_thread(work, asked)
        except (UsageError, msgspec.DecodeError, UnicodeError) as error:
            status, answer = 400, {"error": str(error)}
        except (GossamerError, OSError) as error:
            status, answer = 503, {"error": describe(error)}
        return web.Response(status=status, text=json_text(answer), content_type="application/json")

    return handle


async def _static(name: str, kind: str, _: web.Request) -> web.Response:
    text = files(__package__).joinpath("static", name).read_text("utf-8")
    return web.Response(text=text, content_type=kind)


def _routes(storage: CrawlStorage) -> list[web.RouteDef]:
    crawl, overview = Crawl(storage), views.Cached(partial(views.overview, storage))

    def sites(asked: _Sites) -> site_list.SiteList:
        if asked.sort not in site_list.ORDERS or not 0 <= asked.page < 1 << 31:
            raise UsageError(
                f"sort is one of {', '.join(site_list.ORDERS)}, and page counts from 0"
            )
        with closing(storage.open_table()) as db:
            return site_list.list_sites(
                db,
                asked.search[:300],
                asked.sort,
                descending=asked.order == "desc",
                page=asked.page,
            )

    def hold(asked: _Hold) -> Mapping[str, str]:
        getattr(crawl, asked.action)(asked.site)
        return {"site": asked.site, "action": asked.action}

    async def scrape(_: web.Request) -> web.Response:
        try:
            body = metrics(await asyncio.to_thread(overview))
        except GossamerError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        return web.Response(
            body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        )

    return [
        *(web.get(path, partial(_static, *file)) for path, file in _STATIC.items()),
        web.get("/metrics", scrape),
        web.get("/api/overview", _json(dict, lambda _: overview())),
        web.get("/api/sites", _json(_Sites, sites)),
        web.get("/api/url", _json(_Url, lambda asked: views.inspect(crawl, asked.url))),
        web.post("/api/site", _json(_Hold, hold)),
        web.post("/api/seeds", _json(_Seeds, lambda asked: {"added": crawl.add(asked.urls)})),
    ]


@contextmanager
def serving(storage: CrawlStorage, host: str, port: int, token: str) -> Iterator[str]:
    """Serves the dashboard and yields its URL. The URL has the token only if we generated it."""
    host = host.strip("[]")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        cause = describe(error).partition(" (")[0]
        raise GossamerError(
            f"the dashboard cannot listen on {host} port {port}: {cause}; see --host and --port"
        ) from None
    generated_token = "" if token or is_loopback(host) else secrets.token_urlsafe(18)
    app = web.Application(middlewares=[guard(token or generated_token)])
    app.add_routes(_routes(storage))
    loop, runner = (
        asyncio.new_event_loop(),
        web.AppRunner(app, access_log=None, shutdown_timeout=0.2),
    )
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
    name = (
        socket.gethostname()
        if host in ("", "0.0.0.0", "::")
        else f"[{host}]"
        if ":" in host
        else host
    )
    try:
        yield f"http://{name}:{listener.getsockname()[1]}/{generated_token and f'?token={quote(generated_token)}'}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
