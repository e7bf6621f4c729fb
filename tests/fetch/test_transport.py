"""The HTTP/1.1 transport, with requests of other methods than the crawl's GET."""

import pytest
import uvloop
from support.server import HANG_UP, reply

from gossamer.fetch.http1.transport import Http1Transport
from gossamer.fetch.request import Request
from gossamer.model.reasons import FetchError
from gossamer.settings import Settings


class NoThrottle:
    def time_to_wait(self):
        return 0

    def note_sent(self):
        pass


def send(site, *requests):
    async def send_each():
        transport = Http1Transport(Settings(), {}, 10)
        try:
            return [await transport.send(one, site.address, NoThrottle()) for one in requests]
        finally:
            transport.close()

    return uvloop.run(send_each())


def test_a_post_carries_its_headers_and_its_body(serve):
    site = serve({"/form": lambda request: reply(request.body[::-1])})
    [response] = send(site, Request(site.url("/form"), {"X-Name": "Zoë"}, "POST", b"a=1", False))
    assert site.log[0].head.startswith("POST /form HTTP/1.1\r\n")
    assert site.log[0].header("X-Name").encode("latin-1").decode() == "Zoë"
    assert response.body.start(10) == b"1=a"


def test_the_response_to_a_head_has_no_body_and_leaves_its_connection_usable(serve):
    site = serve({"/": [reply("12345")[:-5], reply("12345")]})
    head, get = send(site, Request(site.url(), {}, "HEAD"), Request(site.url(), {}))
    assert (head.body.size, head.truncation, get.body.size) == (0, None, 5)
    assert site.log[0].connection == site.log[1].connection


def test_only_a_repeatable_request_is_sent_again_when_a_connection_closes(serve):
    site = serve({"/": reply(), "/get": [HANG_UP, reply()], "/post": [HANG_UP, reply()]})
    first = Request(site.url(), {})
    assert send(site, first, Request(site.url("/get"), {}))[1].head.status == 200
    with pytest.raises(FetchError):
        send(site, first, Request(site.url("/post"), {}, "POST", b"x", repeatable=False))
    assert site.paths == ["/", "/get", "/get", "/", "/post"]
