"""What rendering costs beside Crawlee's PlaywrightCrawler, and whether it lasts.

    uv run --group peers benchmarks/rendering.py [all mixed memory kills]

all      every page is an empty shell, which a 150 kB script fills from JSON
mixed    one page in 20 is such a shell, and the rest are static
memory   the memory of the whole process tree during a long crawl
kills    the browser and the crawl are killed at random moments

Both crawlers use the same browser. CPU is that of every process, start-up included.
"""

import argparse
import ctypes
import json
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
from harness import GOSSAMER, isolate, plot, print_table

from gossamer.render.interface import find_browser

PR_SET_CHILD_SUBREAPER = 36
WORDS = [f"{a}{b}{c}" for a in "bdfglmnprst" for b in "aeiou" for c in ("ll", "nd", "rn", "st")]
# As large as a small framework, of which a page runs only a part.
BUNDLE = "".join(
    f"function part{n}(a,b){{return a.map(x=>x*{n}+b).filter(x=>x%7).join('{n}')}}\n"
    for n in range(2000)
) + (
    "fetch('/api' + location.pathname).then(r => r.json()).then(page => {"
    "document.getElementById('root').innerHTML = page.html})"
)


class Site(ThreadingHTTPServer):
    """A tree of pages, of which every `step`th is drawn by a script."""

    request_queue_size = 128

    def __init__(self, pages: int, step: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.step = pages, step
        self.served: set[int] = set()
        self.drawn: set[int] = set()
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def handle_error(self, *_: object) -> None:
        """Killed crawls break their connections."""

    def is_shell(self, number: int) -> bool:
        return number % self.step == self.step - 1

    def path(self, number: int) -> str:
        return f"/{'app' if self.is_shell(number) else 'notes'}/{number}" if number else "/"

    def article(self, number: int) -> str:
        pick = random.Random(number).choices
        children = range(number * 8 + 1, min(number * 8 + 9, self.pages))
        related = [*range(min(8, self.pages)), number // 8, *children]
        links = "".join(f'<li><a href="{self.path(n)}">Page {n}</a>' for n in related)
        text = "".join(f"<p>{' '.join(pick(WORDS, k=60))}.</p>" for _ in range(6))
        return f"<article><h1>Page {number}</h1>{text}<p>The end.</p></article><ul>{links}</ul>"

    def answer(self, path: str) -> tuple[str, str] | None:
        if path in ("/bundle.js", "/menu.js"):
            return "text/javascript", BUNDLE if path == "/bundle.js" else "document.body.id = 'js'"
        last = path.rpartition("/")[2] or "0"
        if not last.isdigit():
            return None
        if path.startswith("/api"):
            self.drawn.add(int(last))
            return "application/json", json.dumps({"html": self.article(int(last))})
        self.served.add(int(last))
        if self.is_shell(int(last)):
            body = '<div id="root"></div><script src="/bundle.js"></script>'
        else:
            body = f'{self.article(int(last))}<script src="/menu.js"></script>'
        return "text/html", f"<!DOCTYPE html><title>Notes</title><body>{body}"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        found = self.server.answer(self.path)
        kind, body = found or ("text/plain", "")
        self.send_response(200 if found else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        if kind == "text/javascript":
            self.send_header("Cache-Control", "max-age=3600")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serve(pages: int, step: int) -> Iterator[tuple[Site, str]]:
    """The site, and an empty folder."""
    with Site(pages, step) as site, tempfile.TemporaryDirectory() as work:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site, work
        site.shutdown()


def crawl(site: Site, work: str, mode: str, browser: str) -> subprocess.Popen[bytes]:
    flags = ["--render", mode, "--browser", browser, "--delay", "0", "--workers", "1", "--quiet"]
    command = [*GOSSAMER, "crawl", site.url, "--dir", f"{work}/crawl", *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def stored(work: str) -> tuple[int, int]:
    """How many pages were stored with their whole text, and how many were rendered."""
    query = "select count(*) filter (text like '%The end.%'), count(*) filter (rendered) from pages"
    output = subprocess.check_output([*GOSSAMER, "sql", "--dir", f"{work}/crawl", "--csv", query])
    whole, rendered = map(int, output.split()[-1].split(b","))
    return whole, rendered


def finish(process: subprocess.Popen[bytes]) -> None:
    """Waits for its orphans too, which this process adopts so that their CPU is counted."""
    if process.wait():
        sys.exit(f"{process.args} exited with {process.returncode}")
    with suppress(ChildProcessError):
        while True:
            os.wait()


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def compare(name: str, pages: int, step: int, options: argparse.Namespace) -> None:
    results = []
    for crawler in ("Gossamer", "Crawlee"):
        with serve(pages, step) as (site, work):
            cpu, began = children_cpu(), time.monotonic()
            if crawler == "Gossamer":
                finish(crawl(site, work, "auto", options.browser))
            else:
                peer = Path(__file__).resolve().with_name("peers") / "crawlee_render.py"
                arguments = [site.url, str(options.peer_pages), options.browser]
                finish(subprocess.Popen([sys.executable, peer, *arguments], cwd=work))
            cpu, wall = children_cpu() - cpu, time.monotonic() - began
            whole, rendered = stored(work) if crawler == "Gossamer" else [len(site.served)] * 2
        results.append((crawler, whole, rendered, wall, cpu, whole / cpu))
    print_table(
        [name, "pages", "rendered", "seconds", "CPU seconds", "pages/CPU-s", "Gossamer's ratio"],
        [
            (*row[:3], *(f"{value:.1f}" for value in (*row[3:], results[0][-1] / row[-1])))
            for row in results
        ],
    )


def megabytes(process: subprocess.Popen[bytes]) -> float:
    """The proportional set size of a process tree, which counts shared memory once."""
    total, root = 0, psutil.Process(process.pid)
    for member in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            total += member.memory_full_info().pss
    return total / 1e6


def watch_memory(options: argparse.Namespace) -> None:
    samples, began = [], time.monotonic()
    with serve(options.memory_pages, 1) as (site, work):
        process = crawl(site, work, "always", options.browser)
        while process.poll() is None:
            samples.append((len(site.drawn), megabytes(process)))
            time.sleep(1)
        finish(process)
        whole, rendered = stored(work)
    print(f"{whole} whole pages, {rendered} rendered, in {time.monotonic() - began:.0f} s\n")
    fifths: dict[int, list[float]] = {}
    for drawn, size in samples:
        if 0 < drawn < site.pages:
            fifths.setdefault(drawn * 5 // site.pages + 1, []).append(size)
    print_table(
        ["up to page", "mean MB", "peak MB"],
        [
            (fifth * site.pages // 5, round(sum(sizes) / len(sizes)), round(max(sizes)))
            for fifth, sizes in fifths.items()
        ],
    )
    if options.plot:
        with plot("rendering-memory", "pages rendered", "MB, all processes") as axes:
            axes.plot(*zip(*samples, strict=True))


def browsers() -> list[psutil.Process]:
    """Every process of the browsers below this script."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "--user-data-dir=" in " ".join(process.cmdline()) or "chrom" in process.name():
                found += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return found


def kill_at_random(options: argparse.Namespace) -> None:
    chance, kills, survivors = random.Random(options.seed), {"browser": 0, "crawl": 0}, 0
    with serve(options.kill_pages, 1) as (site, work):
        process = crawl(site, work, "always", options.browser)
        moments = sorted(chance.sample(range(1, site.pages * 9 // 10), options.kills))
        for number, moment in enumerate(moments):
            while process.poll() is None and not (len(site.drawn) >= moment and browsers()):
                time.sleep(0.1)
            time.sleep(chance.random())
            if process.poll() is not None:
                break
            kills[victim := "crawl" if number % 2 else "browser"] += 1
            if victim == "browser":
                for member in browsers():
                    with suppress(psutil.Error):
                        member.kill()
                continue
            process.send_signal(signal.SIGKILL)
            process.wait()
            deadline = time.monotonic() + 10
            while browsers() and time.monotonic() < deadline:
                time.sleep(0.1)
            survivors += len(browsers())
            process = crawl(site, work, "always", options.browser)
        finish(process)
        whole, _ = stored(work)
    print_table(
        ["pages", "stored whole", "browser kills", "crawl kills", "processes left by a kill"],
        [(site.pages, whole, *kills.values(), survivors)],
    )
    if whole != site.pages or survivors:
        sys.exit("a kill lost a page, or left a browser running")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["all", "mixed", "memory", "kills"])
    parser.add_argument("--browser", default=find_browser(None))
    parser.add_argument("--all-pages", type=int, default=150)
    parser.add_argument("--mixed-pages", type=int, default=2000)
    parser.add_argument("--peer-pages", type=int, default=150, help="Crawlee stops after these")
    parser.add_argument("--memory-pages", type=int, default=2000)
    parser.add_argument("--kill-pages", type=int, default=100)
    parser.add_argument("--kills", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", action="store_true", help="saves the memory chart in docs/img")
    chosen = parser.parse_args()
    isolate()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if "all" in chosen.parts:
        compare("all rendered", chosen.all_pages, 1, chosen)
    if "mixed" in chosen.parts:
        compare("5% rendered", chosen.mixed_pages, 20, chosen)
    if "memory" in chosen.parts:
        watch_memory(chosen)
    if "kills" in chosen.parts:
        kill_at_random(chosen)
