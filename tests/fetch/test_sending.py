import asyncio
import socket
import threading
import time

import pytest
import uvloop
from support.server import reply, shortest_gap

from gossamer.fetch.access import Access, FormLogin, Login
from gossamer.fetch.client import Client
from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.credentials import Credentials
from gossamer.fetch.destinations import Destination
from gossamer.fetch.http1.connection import Connection
from gossamer.fetch.limiters import HostLimiter
from gossamer.fetch.request import Purpose, Request
from gossamer.fetch.secrets import Secrets
from gossamer.settings import Settings
from gossamer.synthetic import SyntheticWeb


@pytest.mark.parametrize("stalls", ["before the write", "after the write"])
def test_a_stall_around_a_write_does_not_shorten_the_next_gap(serve, monkeypatch, stalls):
    site, exchange, pauses = serve({"*": reply("a page")}), Connection.exchange, [0.15]

    def stalled(self, request, reader):
        pause = pauses.pop() if pauses else 0
        if stalls == "before the write":
            time.sleep(pause)
        else:
            asyncio.get_running_loop().call_soon(time.sleep, pause)
        return exchange(self, request, reader)

    async def fetch_two():
        client, limiter = Client(Settings(), Access(), idle_connections=10), HostLimiter(0.2, 2)

        def send(path):
            to = Destination(
                addresses=[site.address], cookies=CookieJar(), limiter=limiter, limiters=[limiter]
            )
            return client.send(Request(site.url(path), {}), Purpose.PAGE, to)

        await asyncio.gather(send("/0"), send("/1"))
        await client.close()

    monkeypatch.setattr(Connection, "exchange", stalled)
    uvloop.run(fetch_two())
    assert shortest_gap(site) >= 0.199


def test_a_token_is_no_session_until_a_cookie_answers_it():
    form = FormLogin("https://id.org/login", {})
    access = Access({"https://a.org": Login({"X-Token": "t"}), "https://b.org": Login(form=form)})
    credentials = Credentials(access, Secrets())
    assert {*credentials.urls_with_sessions()} == {"https://b.org/", form.url}
    credentials.jar_for(CookieJar(), "https://a.org/").receive("https://a.org/", "id=1", 0.0)
    assert "https://a.org/" in credentials.urls_with_sessions()


def test_the_synthetic_web_logs_when_a_request_came_and_not_when_it_was_read():
    request = b"GET / HTTP/1.1\r\nHost: site-0.localhost:1\r\n\r\n"
    is_busy = threading.Event()
    with (
        SyntheticWeb(1, 1, latency=lambda *_: is_busy.set() or time.sleep(0.3) or 0) as web,
        socket.create_connection(("127.0.0.1", web.port)) as first,
        socket.create_connection(("127.0.0.1", web.port)) as second,
    ):
        first.sendall(request)
        assert is_busy.wait(30)
        second.sendall(request)
        sent_by = time.monotonic()
        assert second.recv(100)
    assert web.log[1].time <= sent_by + 0.02
