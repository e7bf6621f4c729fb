"""Mirrors a real site with Gossamer or wget, and opens the result from disk in Chromium.

    mirrors.py FOLDER        a static site, such as /usr/share/doc/python3.11/html
    mirrors.py wiki          MediaWiki

Every link of every page is checked. The browser opens a sample of the pages, with their scripts.
"""

import argparse
import sys
import tempfile
import threading
from collections import Counter
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import GOSSAMER, isolate, measure, print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.apps import mediawiki
from support.mirrors import dead_ends, links_in, offline_tab

WIKI_TOOLS = "Special:|[?&](action|oldid|diff|printable)="  # these have no end


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def served(site):
    if site == "wiki":
        with mediawiki() as app:
            yield app.seed
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def with_gossamer(seed, out):
    folder = ["--dir", out.with_name("crawl")]
    flags = ["--assets", "--scope", "host", "--delay", 0, "--exclude", WIKI_TOOLS, "--quiet"]
    crawl = measure([*GOSSAMER, "crawl", seed, *flags, "--max-outage", 0, *folder])
    export = measure([*GOSSAMER, "export", "mirror", "-o", out, *folder])
    return f"{crawl.wall:.1f} + {export.wall:.1f}"


def with_wget(seed, out):
    command = ["wget", "-qmkpE", "--reject-regex", WIKI_TOOLS, "-P", out, seed]
    return f"{measure(command, ok=(0, 8)).wall:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site")
    parser.add_argument("--wget", action="store_true")
    parser.add_argument("--pages", type=int, default=40, help="how many to open")
    parser.add_argument("--keep", type=Path, help="a new folder for the crawl and the mirror")
    options = parser.parse_args()
    isolate()
    with tempfile.TemporaryDirectory() as name:
        out = (options.keep or Path(name)).absolute() / "mirror"
        with served(options.site) as seed:
            seconds = (with_wget if options.wget else with_gossamer)(seed, out)
        pages, links = sorted(out.glob("*/**/*.html")), links_in(out)
        sample = pages[:: max(1, len(pages) // options.pages)]
        with offline_tab() as (tab, failed):
            for page in sample:
                tab.goto(page.as_uri())
        dead = dead_ends(out, links)
        row = [len(pages), seconds, len(dead), len(sample), len(failed)]
        print_table(["pages", "seconds", "dead links", "opened", "failed requests"], [row])
        for url, count in Counter([*failed, *dead]).most_common(10):
            print(count, str(url)[:200])


if __name__ == "__main__":
    main()
