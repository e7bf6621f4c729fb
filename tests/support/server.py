"""Scripted sites on loopback, which log what they were asked."""

import itertools
import os
import random
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

HANG_UP = b""
_SO_TIMESTAMPNS = 35
TDMREP = "/.well-known/tdmrep.json"
_UNLINKED = ("/robots.txt", "/sitemap.xml", TDMREP)  # a crawl asks for these of its own accord
# Each test process has its own ports, below those that the kernel gives to any socket that asks.
_PROCESS = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_ports = itertools.count(20_000 + 100 * _PROCESS)


def reply(body=b"", status=200, *headers, type="text/html"):
    data = body.encode() if isinstance(body, str) else body
    lines = [f"HTTP/1.1 {status} X", f"Content-Length: {len(data)}", *headers]
    lines += [f"Content-Type: {type}"] if type else []
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + data


def links(*hrefs):
    return "".join(f'<p><a href="{href}">{href}</a>' for href in hrefs).encode()


def page(*hrefs):
    return reply(links(*hrefs))


def redirect(location, status=301, *headers):
    return reply(b"", status, f"Location: {location}", *headers)


def text(body, status=200):
    return reply(body, status, type="text/plain")


def urlset(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return (
        f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'.encode()
    )


def closing(*pieces):
    """Sends these bytes, and hangs up."""
    return lambda request: iter(pieces)


def star(count):
    """Routes for a home page that links to `count` others."""
    paths = [f"/{n}" for n in range(count)]
    return {
        "/": page(*paths),
        **{path: reply(f"<p>Leaf {'x' * n}") for n, path in enumerate(paths)},
    }


@dataclass
class Request:
    path: str
    head: str
    time: float
    attempt: int
    connection: int
    ended: float | None = None
    body: bytes = b""

    def header(self, name):
        lines = (line.partition(": ") for line in self.head.split("\r\n"))
        return next((value for key, _, value in lines if key.lower() == name.lower()), None)


class Site:
    """A route is bytes, a list that is answered in turn, or a function of the request. A function
    may return an iterator, after which the connection closes. "*" is any other path.

    Every crawl asks for tdmrep.json, so those requests are in `tdmrep_log`, and not in `log`.
    """

    def __init__(self, routes, address=None, name=None, tls=None, port=0):
        self.routes, self.log, self._tls = dict(routes), [], tls
        self.tdmrep_log = []
        self.address = address or "127.3.{}.{}".format(
            *random.SystemRandom().sample(range(1, 255), 2)
        )
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        self._listener = socket.create_server((self.address, port), family=family, backlog=512)
        if sys.platform == "linux":
            self._listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self.port = self._listener.getsockname()[1]
        self.name = name or (f"[{self.address}]" if ":" in self.address else self.address)
        self.origin = f"{'https' if tls else 'http'}://{self.name}:{self.port}"
        self._attempts, self._open = {}, set()
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, path="/"):
        return self.origin + path

    @property
    def paths(self):
        return [request.path for request in self.log if request.path not in _UNLINKED]

    def close(self):
        for sock in [self._listener, *self._open]:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            for number in range(1 << 30):
                sock, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(sock, number), daemon=True).start()

    def _serve(self, sock, number):
        with suppress(OSError), sock:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._tls.wrap_socket(sock, server_side=True) if self._tls else sock as stream:
                self._open.add(stream)
                while (request := self._read(stream, number)) and self._answer(stream, request):
                    pass
                self._open.discard(stream)

    def _read(self, sock, number):
        head, arrived = b"", None
        while b"\r\n\r\n" not in head:
            data, extra = (sock.recv(65536), []) if self._tls else sock.recvmsg(65536, 64)[:2]
            if not data or not (head + data)[:1].isupper():
                return None
            head += data
            # The kernel's time of arrival does not depend on when this thread next runs.
            for _, _, stamp in extra:
                seconds, nanoseconds = struct.unpack("qq", stamp)
                arrived = seconds + nanoseconds / 1e9
        head, body = head[: (end := head.index(b"\r\n\r\n") + 4)], head[end:]
        path = head.split(b" ")[1].decode("latin-1")
        attempt = self._attempts[path] = self._attempts.get(path, -1) + 1
        (self.tdmrep_log if path == TDMREP else self.log).append(
            request := Request(
                path, head.decode("latin-1"), arrived or time.time(), attempt, number
            )
        )
        while len(body) < int(request.header("Content-Length") or 0) and (data := sock.recv(65536)):
            body += data
        request.body = body
        return request

    def _answer(self, sock, request):
        fallback = reply(b"", 404)
        answer = self.routes.get(request.path)
        if answer is None:
            answer = fallback if request.path in _UNLINKED else self.routes.get("*", fallback)
        if isinstance(answer, list):
            answer = answer[min(request.attempt, len(answer) - 1)]
        if callable(answer):
            answer = answer(request)
        request.ended = time.time()
        for piece in [answer] if isinstance(answer, bytes) else answer:
            sock.sendall(piece)
        return isinstance(answer, bytes) and answer != HANG_UP


def shortest_gap(*sites):
    times = sorted(request.time for site in sites for request in site.log + site.tdmrep_log)
    return min(later - earlier for earlier, later in itertools.pairwise(times))


def folder(root):
    """Routes for the HTML files under a folder."""

    def answer(request):
        file = root / unquote(request.path[1:].partition("?")[0])
        return (
            reply(file.read_bytes())
            if file.suffix == ".html" and file.is_file()
            else reply(b"", 404)
        )

    return {"*": answer}


def free_port():
    """A port that stays free until its server listens, and while that server restarts."""
    while listens(port := next(_ports)):
        pass
    return port


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
