"""One site with very many pages or hosts, whose server counts what is in flight."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from gossamer.synthetic import Hit, SyntheticWeb

# A hook that takes its time, so that one worker is not enough, and notes who ran it.
HOOK = """
import os, time

def extract(page):
    time.sleep(0.01)
    return {"worker": os.getpid()}
"""


@dataclass
class LargeSite(SyntheticWeb):
    """Its pages form a tree, and are dealt out to `hosts` names below `name`, or are on one address."""

    sites: int = 1
    own_addresses: bool = True
    hosts: int = 1
    name: str = "large.localhost"
    address: str = "127.8.0.1"
    branches: int = 30
    most_in_flight: int = 0
    heads: dict = field(default_factory=dict)  # the request for each page
    extra: dict = field(default_factory=dict)  # a page's status line and headers, used once
    _in_flight: int = 0

    def url(self, site=0, page=0):
        host = f"h{page % self.hosts}.{self.name}" if self.hosts > 1 else self.address
        return f"http://{host}:{self.port}/{page or ''}"

    @cached_property
    def _numbers(self):
        return {self.address if self.hosts == 1 else "127.0.0.1": 0}

    @property
    def fetches(self):
        return Counter(hit.page for hit in self.log if hit.page is not None)

    def answer(self, request, source, arrived):
        path = request.split(b" ", 2)[1][1:] or b"0"
        page = int(path) if path.isdigit() else None
        self.log.append(Hit(time=arrived, site=0, page=page, source=source))
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        delay = self.latency() if callable(self.latency) else self.latency
        # It is counted down just before the answer is sent, as the next request may follow at once.
        self._loop.call_later(delay * 0.9, self._count_down) if delay else self._count_down()
        if page is None:
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", delay
        self.heads[page] = request
        first = page * self.branches + 1
        targets = [
            *range(first, min(first + self.branches, self.pages)),
            0,
            page // 2,
            page * 7 % self.pages,
        ]
        links = "".join(f'<a href="{self.url(page=target)}">Page</a>' for target in targets)
        body = f"<title>Page {page}</title>{links}<p>{self._sentences[page % 3000]} {page}".encode()
        start = self.extra.pop(page, b"200 OK")
        return b"HTTP/1.1 %b\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%b" % (
            start,
            len(body),
            body,
        ), delay

    def _count_down(self):
        self._in_flight -= 1
