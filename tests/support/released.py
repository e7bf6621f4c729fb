"""The crawl that each release left as a fixture: the site it was made from, and what it is asked."""

import json
import lzma
import shutil
import tarfile
from pathlib import Path

import msgspec
import psycopg

from support.server import links, redirect, reply, text

FIXTURES = Path(__file__).parents[1] / "formats"
# The stored URLs name this address, so a test that resumes the crawl must serve the site there.
ADDRESS, PORT = "127.4.0.1", 8548
ORIGIN = f"http://{ADDRESS}:{PORT}"
LATE_PAGES = [f"/docs/late-{n}" for n in range(6)]
JOB = "def lengths(page):\n    return {'words': len(page.text.split())}\n"
QUERIES = [
    "select url, status, fetch_time, title, text, capture from pages order by url",
    'select id, url, kind, status, digest, revisit, "offset", length from captures order by id',
    "select source, target, anchor from links order by all",
    "select url, kind, state, reason, detail, status, depth, attempts, score from urls order by url",
    "select * from sites order by site",
    "select url, words from lengths order by url",
]
ASKED_PATHS = [
    *("/docs/", "/docs/news", "/docs/same", "/docs/moved", "/docs/missing", "/docs/secret"),
    *("/elsewhere", "/docs/film.mp4", "/docs/never-linked", LATE_PAGES[0], LATE_PAGES[-1]),
]


def routes(edition):
    """The site. Its second edition changes one page, which then links to new ones."""
    news = b"<title>News</title><p>The first edition"
    if edition == 2:
        news = b"<title>News</title><p>The second edition" + links(*LATE_PAGES)
    home = links("news", "same", "moved", "missing", "secret", "film.mp4", "/elsewhere")
    return {
        "/robots.txt": text("User-agent: *\nDisallow: /docs/secret\n"),
        "/docs/": reply(b"<title>Home</title>" + home, 200, "Set-Cookie: visitor=1; Path=/"),
        "/docs/news": reply(news),
        "/docs/same": reply("<title>Same</title><p>This page never changes"),
        "/docs/moved": redirect("/docs/same"),
        **{path: reply(f"<title>Late</title><p>A late page, {path}") for path in LATE_PAGES},
    }


def answers(gossamer):
    """What the public commands say of the crawl: the JSON lines of each, by its command line."""
    commands = [
        *(["sql", query] for query in QUERIES),
        *(["sql", query, "--at", "first"] for query in QUERIES[:5]),
        *(["why", ORIGIN + path] for path in ASKED_PATHS),
        *(["history", ORIGIN + path] for path in ASKED_PATHS[:5]),
        ["changes"],
        ["snapshot"],
    ]
    return dict(zip(map(" ".join, commands), gossamer.lines_of_each(commands), strict=True))


def without_new_fields(now, then):
    """Later releases may add fields to an answer, but may not change or drop one."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: without_new_fields(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_fields, now, then))
    return now


def extract(path, folder):
    with tarfile.open(path) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(folder)


def unpack(format_number, folder):
    """Puts a release's crawl into `folder`, and returns the answers that the release gave."""
    fixture = FIXTURES / f"format-{format_number}"
    extract(fixture / "crawl.tar.xz", folder)
    return json.loads((fixture / "answers.json").read_text())


def restore(format_number, table, archive):
    """Loads the same crawl's table into an empty PostgreSQL database."""
    dump = FIXTURES / f"format-{format_number}" / "postgres.sql.xz"
    with psycopg.connect(table) as connection:
        connection.execute(lzma.decompress(dump.read_bytes()))
        set_archive(connection, archive)


def set_archive(connection, archive):
    for table in ("segments", "parts"):
        connection.execute(f"UPDATE public.{table} SET store = %s", [archive])
    stored = msgspec.msgpack.encode(archive)
    connection.execute("UPDATE public.meta SET value = %s WHERE name = 'archive'", [stored])


def pack(format_number, gossamer):
    fixture = FIXTURES / f"format-{format_number}"
    fixture.mkdir(exist_ok=True)
    (fixture / "answers.json").write_text(json.dumps(answers(gossamer), indent=1) + "\n")
    shutil.rmtree(gossamer.dir / "cache")
    with tarfile.open(fixture / "crawl.tar.xz", "w:xz") as archive:
        for path in sorted(gossamer.dir.iterdir()):
            archive.add(path, path.name)
