"""Serves the dashboard, alone or beside a crawl."""

import os
import signal
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from gossamer.dashboard.server import serving
from gossamer.log import say
from gossamer.settings import DASHBOARD_PORT
from gossamer.table.crawl_storage import CrawlStorage


@contextmanager
def served(storage: CrawlStorage, options: Namespace, *, ends_with_crawl: bool) -> Iterator[None]:
    port = DASHBOARD_PORT if options.port is None else options.port
    token = options.token or os.environ.get("GOSSAMER_TOKEN", "")
    with serving(storage, options.host, port, token, ends_with_crawl=ends_with_crawl) as url:
        say(f"Dashboard: {url}", "dashboard", url=url)
        yield


def dashboard(options: Namespace) -> None:
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    with served(options.storage, options, ends_with_crawl=False):
        stopped.wait()
