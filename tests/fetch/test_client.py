"""The client by itself, with no table and no frontier."""

import asyncio
import itertools
import time

import pytest
import uvloop
from support.server import redirect, reply, text

from gossamer.fetch.access import Access
from gossamer.fetch.client import Client
from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.destinations import Destination
from gossamer.fetch.failures import HostUnavailable
from gossamer.fetch.limiters import HostLimiter
from gossamer.fetch.request import Purpose, Request
from gossamer.model.reasons import FetchError, Reason
from gossamer.settings import Settings


def with_client(story, **settings):
    """Runs `story(get)`, where `get(url)` sends one request."""

    async def run():
        chosen = Settings(**{"allow_private": True, "delay": 0.0} | settings)
        client = Client(chosen, Access(), idle_connections=10)
        try:
            await story(lambda url: client.send(Request(url, {}), Purpose.PAGE))
        finally:
            await client.close()

    uvloop.run(run())


def test_requests_share_robots_txt_cookies_and_slots_past_a_dead_address(serve, names):
    routes = {
        "/robots.txt": redirect("/rules.txt"),
        "/rules.txt": text("User-agent: *\nDisallow: /private"),
        "*": lambda request: time.sleep(0.02) or reply("a page", 200, "Set-Cookie: seen=1"),
    }
    site = serve(routes, name="e.org")
    names.table = {"e.org": f"127.2.0.9 {site.address}"}

    async def story(get):
        await asyncio.gather(*(get(site.url(f"/{n}")) for n in range(3)))
        with pytest.raises(FetchError) as refusal:
            await get(site.url("/private"))
        assert refusal.value.verdict.reason == Reason.ROBOTS

    with_client(story, dns=(names.address,), per_host=1)
    assert [r.path for r in site.log] == ["/robots.txt", "/rules.txt", "/0", "/1", "/2"]
    assert [r.header("Cookie") for r in site.log[2:]] == [None, "seen=1", "seen=1"]
    assert all(first.ended <= second.time for first, second in itertools.pairwise(site.log))


def test_a_long_retry_after_turns_away_the_requests_in_line(serve):
    site = serve({"*": reply("", 429, "Retry-After: 3600")})

    async def story(get):
        requests = get(site.url("/0")), get(site.url("/1"))
        first, second = await asyncio.gather(*requests, return_exceptions=True)
        assert first.retry_after == 3600
        assert isinstance(second, HostUnavailable) and 3500 < second.seconds <= 3600

    with_client(story, per_host=1)
    assert site.paths == ["/0"]


def test_a_private_address_is_refused_unless_it_is_allowed(serve):
    site = serve({"*": reply("a page")})

    async def story(get):
        with pytest.raises(FetchError, match="--allow-private"):
            await get(site.url())

    with_client(story, allow_private=False)
    assert not site.log


@pytest.mark.parametrize("is_its_turn", [False, True])
def test_a_request_that_is_cancelled_in_line_loses_no_slot(is_its_turn):
    limiter, served = HostLimiter(0.0, 1), []

    async def request(name):
        to = Destination(addresses=[""], cookies=CookieJar(), limiter=limiter, limiters=())
        async with to.slot():
            served.append((name, limiter.in_flight))

    async def story():
        limiter.in_flight = 1
        cancelled, *others = [asyncio.create_task(request(name)) for name in "abc"]
        await asyncio.sleep(0)
        steps = [cancelled.cancel, limiter.free_slot]
        for step in reversed(steps) if is_its_turn else steps:
            step()
        await asyncio.wait_for(asyncio.gather(*others), 5)

    uvloop.run(story())
    assert served == [("b", 1), ("c", 1)] and limiter.in_flight == 0
