"""The HTTP/2 transport, and the choice between the protocols, against scripted servers."""

import asyncio
import socket
import socketserver
import threading
import time
from contextlib import suppress

import pytest
import trustme
import uvloop
from h2.errors import ErrorCodes
from support.http2 import ALERT, Http2Site, answer, tls_context
from support.server import reply

from gossamer.fetch.bandwidth import Bandwidth
from gossamer.fetch.negotiation import NegotiatingTransport
from gossamer.fetch.request import Request
from gossamer.model.reasons import FetchError, Reason
from gossamer.settings import Settings

AUTHORITY = trustme.CA()
OK = answer(b"fine")


class Throttle:
    """Holds back each request once, and counts those that are written."""

    def __init__(self):
        self.asked = self.sent = 0

    def time_to_wait(self):
        self.asked += 1
        return 0.001 * (self.asked % 2)

    def note_sent(self):
        self.sent += 1


@pytest.fixture
def serve2():
    sites = []

    def start(routes, *, secure=True, **options):
        sites.append(Http2Site(routes, tls_context(AUTHORITY, "h2") if secure else None, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


def fetch(site, *rounds, rate=None, check_head=None, throttle=None, proxies=None, **settings):
    """A round is a path or a request, or a list of them to send at once. Errors are returned."""

    async def send(transport, one):
        request = Request(site.url(one), {}) if isinstance(one, str) else one
        try:
            return await transport.send(
                request, site.address, throttle or Throttle(), check_head=check_head
            )
        except FetchError as error:
            return error

    async def watch(transport):
        while True:
            transport.check_timeouts(time.monotonic())
            await asyncio.sleep(0.02)

    async def run():
        bandwidth, results = Bandwidth(), []
        bandwidth.rate = rate
        chosen = Settings(**{"http2": True, "insecure": True} | settings)
        transport = NegotiatingTransport(chosen, proxies or {}, 10, bandwidth)
        watchdog = asyncio.create_task(watch(transport))
        for each in rounds:
            together = each if isinstance(each, list) else [each]
            results += await asyncio.gather(*(send(transport, one) for one in together))
        assert not watchdog.done()
        watchdog.cancel()
        transport.close()
        return results

    return uvloop.run(run())


def bodies(responses):
    return [response.body.start(response.body.size) for response in responses]


def post(site, path, body=b"a=1"):
    return Request(site.url(path), {}, "POST", body, repeatable=False)


def test_requests_share_a_connection_within_the_servers_limit_on_streams(serve2):
    held, throttle = [], Throttle()

    def in_pairs(stream):
        held.append(stream)
        if len(held) == 2:
            OK(held.pop())
            OK(held.pop())

    site = serve2({"/": in_pairs}, most_streams=2)  # it hangs up on a third
    assert bodies(fetch(site, ["/"] * 8, throttle=throttle)) == [b"fine"] * 8
    assert (site.connections, len(site.log), throttle.sent, throttle.asked) == (1, 8, 8, 16)


def test_a_server_that_picks_http1_is_served_on_the_same_connection(serve):
    routes = {"/": reply("one"), "/last": reply("two", 200, "Connection: close")}
    site = serve(routes, address="127.0.0.1", tls=tls_context(AUTHORITY, "http/1.1"))
    responses = fetch(site, post(site, "/"), "/last", "/")
    assert bodies(responses) == [b"one", b"two", b"one"]
    assert [request.connection for request in site.log] == [0, 0, 1]
    assert responses[0].connect and not responses[0].protocol
    assert bodies(fetch(site, ["/"] * 4)) == [b"one"] * 4


@pytest.mark.parametrize(
    ("secure", "refusal"),
    [
        (True, ALERT),
        (True, reply("", 505)),
        (True, reply("", 426, "Upgrade: h2")),
        (True, b""),
        (False, reply("", 426, "Upgrade: h2c")),
        (False, b"\0\0\x14\x07\0\0\0\0\0" + b"\0\0\0\0\0\0\0\1" + b"HTTP/1.1 no."),
        (False, b""),
    ],
)
def test_a_server_that_refuses_http1_is_asked_in_it_only_once(serve2, secure, refusal):
    site = serve2({"/": OK}, secure=secure, refusal=refusal)
    responses = fetch(site, "/", "/", http2=False)
    assert bodies(responses) == [b"fine"] * 2
    assert (site.refused, site.connections) == (1 if refusal else 0, 2)
    assert responses[0].protocol == ("h2" if secure else "h2c")


def test_a_505_or_426_from_a_server_without_http2_is_the_pages_own_answer(serve):
    site = serve({"/": reply("odd", 505), "/ws": reply("", 426, "Upgrade: websocket")})
    responses = fetch(site, "/ws", "/", "/", http2=False)
    assert [response.head.status for response in responses] == [426, 505, 505]
    assert site.paths == ["/ws", "/", "*", "/"]


@pytest.mark.parametrize(
    "route",
    [
        lambda stream: stream.reset(ErrorCodes.HTTP_1_1_REQUIRED),
        lambda stream: stream.go_away(0, ErrorCodes.HTTP_1_1_REQUIRED),
        answer(b"too long", 200, ("content-length", "3")),
    ],
)
def test_a_server_that_asks_for_http1_or_breaks_http2_gets_http1(serve2, route):
    site = serve2({"/": route}, refusal=reply("old", 200, "Connection: close"))
    assert bodies(fetch(site, "/", "/")) == [b"old"] * 2
    assert site.paths == ["/"]


def test_a_refused_or_long_body_resets_only_its_stream(serve2):
    def refuse_video(head):
        if head.first("content-type") == "video/mp4":
            raise FetchError(Reason.MEDIA, "a video")

    large = bytes(5_000_000)
    site = serve2({"/": OK, "/long": answer(large), "/film": answer(large, type="video/mp4")})
    long, film, *others = fetch(
        site, ["/long", "/film", "/"], "/", max_body=1000, check_head=refuse_video
    )
    assert (long.body.size, long.truncation.cut, long.truncation.may_pass) == (
        1000,
        "length",
        False,
    )
    assert film.verdict.reason == Reason.MEDIA
    assert bodies(others) == [b"fine"] * 2 and site.connections == 1
    cut = [stream for stream in site.log if stream.path != "/"]
    assert all(one.resets[0] == ErrorCodes.CANCEL and one.sent < len(large) for one in cut)


def test_the_window_follows_the_bandwidth_limit_and_our_pauses_are_no_timeout(serve2):
    site = serve2({"/": answer(bytes(600_000))})
    [response] = fetch(site, "/", rate=400_000, max_fetch_time=1)
    assert (response.body.size, response.truncation) == (600_000, None)
    assert site.log[0].peer.h2.remote_settings.initial_window_size == 100_000


def test_interim_responses_trailers_and_bodiless_responses_are_read(serve2):
    def hinted(stream):
        stream.head(103, ("link", "</a.css>"))
        stream.head(200)
        stream.send(b"fine", lambda: stream.peer.h2.send_headers(stream.id, [("sum", "1")], True))

    site = serve2({"/": hinted, "/same": answer(b"", 304), "/big": answer(bytes(9_000_000))})
    page, same, head, big = fetch(
        site, "/", "/same", Request(site.url("/same"), {}, "HEAD"), "/big"
    )
    assert page.head.raw == b"HTTP/1.1 200 OK\r\ncontent-type: text/html\r\n\r\n"
    assert bodies([page, same, head]) == [b"fine", b"", b""]
    assert (big.body.size, big.truncation, site.connections) == (9_000_000, None, 1)


def test_a_header_can_put_no_line_into_the_stored_head(serve2):
    odd = [("a", "1\r\n\r\n<p>\nset-cookie: x=1\0"), ("b\r\nc", "2"), (" d", "3"), ("e:f", "4")]
    site = serve2({"/": answer(b"", 200, *odd), "/status": answer(b"", "200\r\nx: y")})
    page, status = fetch(site, "/", "/status")
    assert page.head.raw.split(b"\r\n")[2:] == [b"a: 1    <p> set-cookie: x=1 ", b"", b""]
    assert status.verdict.reason == Reason.PROTOCOL


def test_headers_are_limited_also_when_they_are_compressed_or_interim(serve2):
    many = [("x", "y" * 3000)] * 200

    def hints(stream):
        stream.head(103, *many)
        stream.head(103, *many)

    site = serve2(
        {"/": answer(b"", 200, *many), "/huge": answer(b"", 200, *many * 2), "/1xx": hints}
    )
    page, *errors = fetch(site, "/", "/huge", "/1xx")
    assert page.head.status == 200
    assert [(error.verdict.reason, error.retry) for error in errors] == [(Reason.LIMIT, False)] * 2


def test_goaway_lets_earlier_streams_finish_and_later_ones_are_sent_again(serve2):
    def leave(stream):
        if len(streams := stream.peer.streams) == 2:
            stream.go_away(1)
            OK(streams[1])

    site = serve2({"/": [leave, leave, OK]})
    assert bodies(fetch(site, [post(site, "/"), post(site, "/")])) == [b"fine"] * 2
    assert (len(site.log), site.connections) == (3, 2)


def test_a_refused_stream_is_sent_again_but_not_for_ever(serve2):
    def refuse(stream):
        stream.reset(ErrorCodes.REFUSED_STREAM)

    site, throttle = serve2({"/once": [refuse, OK], "/never": refuse}), Throttle()
    once, never = fetch(site, post(site, "/once"), "/never", throttle=throttle)
    assert bodies([once]) == [b"fine"] and never.retry
    assert site.paths == ["/once"] * 2 + ["/never"] * 3 and throttle.sent == 5


@pytest.mark.parametrize(
    "fault",
    [
        lambda stream: stream.hang_up(),
        lambda stream: stream.reset(ErrorCodes.INTERNAL_ERROR),
        lambda stream: (stream.go_away(stream.id), stream.hang_up()),
        answer(b"too long", 200, ("content-length", "3")),
    ],
)
def test_a_form_that_may_have_been_processed_is_not_sent_again(serve2, fault):
    site = serve2({"/": OK, "/form": [fault, OK]}, refusal=reply("old"))
    assert isinstance(fetch(site, "/", post(site, "/form"))[1], FetchError)
    assert (site.paths, site.refused) == (["/", "/form"], 0)


def test_a_get_is_sent_again_when_a_used_connection_closes(serve2):
    site = serve2({"/": [OK, lambda stream: stream.hang_up(), OK]})
    assert bodies(fetch(site, "/", "/")) == [b"fine"] * 2


def test_a_post_larger_than_the_servers_window_arrives_whole(serve2):
    site, body = serve2({"/": lambda stream: answer(stream.body)(stream)}), bytes(range(256)) * 999
    request = post(site, "/", body)
    request.headers.update({"X-Name": "Zoë", "TE": "gzip", "Keep-Alive": "5"})
    assert bodies(fetch(site, request)) == [body]
    sent = {name: value for name, value in site.log[0].headers.items() if name[0] != ":"}
    assert sent == {"x-name": "Zoë", "content-length": str(len(body))}


def test_a_reset_a_hang_up_or_a_stall_in_a_body_is_a_truncation_worth_a_retry(serve2):
    def half(then):
        return lambda stream: (stream.head(), stream.send(b"half", lambda: then(stream)))

    routes = {
        "/reset": half(lambda stream: stream.reset(ErrorCodes.INTERNAL_ERROR)),
        "/gone": half(lambda stream: stream.hang_up()),
        "/stall": half(lambda stream: None),
        "/silent": lambda stream: None,
    }
    *cut, silent = fetch(serve2(routes), "/reset", "/gone", ["/stall", "/silent"], timeout=1)
    assert bodies(cut) == [b"half"] * 3 and all(one.truncation.may_pass for one in cut)
    assert [one.truncation.cut for one in cut] == ["disconnect", "disconnect", "time"]
    assert (silent.verdict.reason, silent.retry) == (Reason.TIMEOUT, True)


def test_a_server_that_allows_no_stream_times_out(serve2):
    site = serve2({"/": OK}, most_streams=0)
    [error] = fetch(site, "/", timeout=0.5)
    assert (error.verdict.reason, site.log) == (Reason.TIMEOUT, [])


@pytest.mark.parametrize("secure", [True, False])
def test_http2_goes_through_a_proxys_tunnel(serve2, secure):
    site, asked = serve2({"/": OK}, secure=secure, refusal=reply("", 505)), []

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def tunnel(client, *_):
        asked.append(client.recv(65536).split()[0])
        if asked[-1] != b"CONNECT":
            return client.sendall(site.refusal)
        with socket.create_connection((site.address, site.port)) as server:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=pump, args=(server, client), daemon=True).start()
            return pump(client, server)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), tunnel) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        responses = fetch(site, "/", "/", proxies={"all": f"127.0.0.1:{proxy.server_address[1]}"})
        proxy.shutdown()
    assert bodies(responses) == [b"fine"] * 2 and not responses[0].address
    assert asked == [b"GET"] * (not secure) + [b"CONNECT"]
