"""What the applications share: a server in front that logs each request, and text for pages."""

import http.client
import random
import re
import subprocess
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pydoc_data.topics import topics
from typing import NamedTuple

from support.program import wait_for
from support.server import listens

USER, PASSWORD = "Reader", "tulip-harbour-4417"
_HOP_BY_HOP = {"connection", "content-length", "transfer-encoding", "keep-alive"}


class Request(NamedTuple):
    method: str
    url: str
    status: int
    is_served: bool  # with status 200, and not a page that asks for a login instead


@dataclass
class App:
    url: str  # the origin, with no slash at the end
    seed: str = ""
    wanted: list[str] = field(default_factory=list)
    login_url: str = ""
    login_fields: dict[str, str] = field(default_factory=dict)
    log: list[Request] = field(default_factory=list)
    sessions_ended: int = 0

    def missing(self, urls=None, *, first=None):
        """Those of `urls`, by default the wanted ones, that were never served."""
        served = {request.url for request in self.log[:first] if request.is_served}
        return [url for url in (self.wanted if urls is None else urls) if url not in served]

    def requests_to(self, prefix):
        return [request for request in self.log if request.url.startswith(self.url + prefix)]

    @property
    def login_flags(self):
        fields = (("--login-field", f"{name}={value}") for name, value in self.login_fields.items())
        return ["--login", self.login_url, *(word for pair in fields for word in pair)]


@contextmanager
def front(answer, *, kind=App, denial=None, session_requests=None, end_sessions=None):
    """Serves `answer(method, target, headers, body) -> (status, headers, body)`, one at a time.

    `denial` is text that marks a refusal which comes with status 200.
    `end_sessions` is called once `session_requests` requests have followed the latest POST, so a
    session never ends between a login form and its submission.
    """
    lock, requests_left = threading.Lock(), None

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def serve(self):
            nonlocal requests_left
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with lock:
                status, headers, body = answer(self.command, self.path, self.headers, sent)
                is_served = status == 200 and not (denial and denial in body)
                app.log.append(Request(self.command, app.url + self.path, status, is_served))
                if self.command == "POST":
                    requests_left = session_requests
                elif requests_left:
                    requests_left -= 1
                    if not requests_left:
                        end_sessions()
                        app.sessions_ended += 1
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() not in _HOP_BY_HOP:
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = serve

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        app = kind(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield app
        finally:
            server.shutdown()


@contextmanager
def backend(command, port, folder, **options):
    """Runs an application's own server, and gives the `answer` that forwards to it."""

    def forward(method, target, headers, body):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(method, target, body or None, dict(headers))
            response = connection.getresponse()
            return response.status, response.getheaders(), response.read()

    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
    try:
        wait_for(lambda: listens(port) or process.poll() is not None)
        assert process.poll() is None, (folder / "server.log").read_text()
        yield forward
    finally:
        process.kill()
        process.wait()


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def prose(seed, sentences=5):
    """A paragraph of its own for each seed, drawn from the help topics of this Python."""
    return " ".join(random.Random(seed).sample(_sentences(), sentences))


def titles(count):
    """Different titles of two words each."""
    words = sorted({word for line in _sentences() for word in re.findall(r"\b[a-z]{5,}\b", line)})
    pairs = random.Random(0).sample(range(len(words) ** 2), count)
    return [f"{words[n // len(words)]} {words[n % len(words)]}".capitalize() for n in pairs]


@cache
def _sentences():
    text = " ".join(" ".join(topics.values()).replace('"', "").split())
    return sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{40,200}\.", text)))
