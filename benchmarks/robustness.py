"""Times and memory under kills, chains and hostile servers: uv run benchmarks/robustness.py"""

import gzip
import itertools
import os
import random
import signal
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import GOSSAMER, isolate, measure

from gossamer.synthetic import SyntheticWeb

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.program import Gossamer, children, wait_for
from support.server import Site, links, page, reply, star, text

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"


def chain(program: Gossamer) -> str:
    site = Site(
        {f"/{n}": reply(links(f"/{n + 1}") * (n < 499) + b"%d" % (n * n)) for n in range(500)}
    )
    usage = measure(
        [*GOSSAMER, "crawl", site.url("/0"), "--delay", 0, "--dir", program.dir, "--quiet"]
    )
    return f"a chain of {len(site.paths)} pages takes {usage.wall:.2f} s"


def kills(program: Gossamer) -> str:
    rng, crawl, killed_at = random.Random(2), None, []
    with SyntheticWeb(sites=8, pages=12_000, skew=0.3, latency=0.02) as web:
        for kill in range(20):
            crawl = crawl or program.start("crawl", *web.seeds, "--delay", 0, "--workers", 2)
            goal = len(web.log) + rng.randrange(1, 700)
            wait_for(lambda goal=goal: len(web.log) >= goal)
            if kill % 2:
                os.killpg(crawl.pid, signal.SIGKILL)
                crawl.wait()
                crawl = None
            else:
                os.kill(rng.choice(children(crawl)), signal.SIGKILL)
            killed_at.append(time.monotonic())
        program.crawl()
    times = defaultdict(list)
    for hit in web.log:
        if hit.page is not None:
            times[hit.site, hit.page].append(hit.time)
    undone = [moment for moments in times.values() for moment in moments[:-1]]
    oldest = max(min(at for at in killed_at if at > moment - 0.02) - moment for moment in undone)
    captured = program.captured()
    program.assert_archive_is_sound()
    return (
        f"after 20 kills: {web.pages - len(set(captured))} of {web.pages} pages lost,"
        f" {len(captured) - len(set(captured))} recorded twice, {len(undone)} fetched again,"
        f" the oldest of them {oldest:.2f} s before its kill"
    )


def stopping(program: Gossamer) -> str:
    with SyntheticWeb(sites=50, pages=50_000, latency=lambda site, _: 0.01 if site else 20) as web:
        crawl = program.start("crawl", *web.seeds, "--delay", 0)
        wait_for(lambda: len(web.log) > 5000)
        began = time.monotonic()
        os.killpg(crawl.pid, signal.SIGINT)
        crawl.wait()
        return f"Ctrl-C, with a request that hangs, stops in {time.monotonic() - began:.2f} s"


def catalogue(program: Gossamer) -> str:
    def part(request) -> bytes:
        number = int(request.path.rpartition("=")[2])
        more = links(f"?id={number + 1}") * (number < 99_999)
        return reply(
            b"<h1>Hex bolt</h1>Part %d, $%d.50" % (number * 7919 % 1_000_003, number % 89) + more
        )

    program.crawl((site := Site({"*": part})).url("/item?id=0"))
    return f"a catalogue that differs only in figures gives {len(site.paths):,} of 100,000 pages"


def hostile(program: Gossamer) -> str:
    def drip(_) -> Iterator[bytes]:
        yield HEAD
        while True:
            yield b"x"
            time.sleep(1)

    # One gzip member: a block that starts afresh can be repeated.
    stream = zlib.compressobj(9, wbits=-15)
    block = stream.compress(bytes(10**7)) + stream.flush(zlib.Z_FULL_FLUSH)
    bomb = gzip.compress(b"")[:10] + block * 1000 + stream.flush() + bytes(8)
    rules = "".join(f"Disallow: /{'*a' * 12}*{n}$\n" for n in range(24_000))
    sites = [
        Site({"/": reply(bomb, 200, "Content-Encoding: gzip")}),
        Site({"/": lambda _: itertools.chain([HEAD], itertools.repeat(os.urandom(65536)))}),
        Site({"/": drip}),
        Site({"/": reply(b"<template></template>" + b"<div>" * 1_000_000)}),
        Site(
            {
                "/robots.txt": text(f"User-agent: *\n{rules}"),
                "/": page(*(f"/{'a' * 8000}{n}x" for n in range(50))),
            }
        ),
        sound := Site(star(500)),
    ]
    words = ["crawl", *(site.url() for site in sites), "--delay", 0.02, "--workers", 1, "--quiet"]
    usage = measure([*GOSSAMER, *words, "--dir", program.dir])
    pause = max(b.time - a.time for a, b in itertools.pairwise(sound.log))
    return (
        f"five hostile sites: {usage.peak_mb} MB at most, over in {usage.wall:.0f} s; a sound site"
        f" beside them gave {len(sound.paths)} of 501 pages, its longest pause {pause:.2f} s"
    )


if __name__ == "__main__":
    isolate()
    for trial in (chain, kills, stopping, catalogue, hostile):
        if trial.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as work:
                print(trial(Gossamer(Path(work))), flush=True)
