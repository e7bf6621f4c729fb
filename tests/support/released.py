"""The crawl that each release left as a fixture: the site it was made from, and what it is asked."""

import json
import lzma
import shutil
import tarfile
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import psycopg

from support.program import wait_for
from support.server import Site, links, redirect, reply, text

FIXTURES = Path(__file__).parents[1] / "table" / "formats"
FORMATS = sorted(int(path.name.removeprefix("format-")) for path in FIXTURES.glob("format-*"))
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
# From format 2 on, the site also has these.
APP, NOTES, MEMBERS = "/docs/app", "/docs/notes.txt", "/docs/members"
WITH_SESSION_ID = "/docs/basket?PHPSESSID=9f86d081884c7d659a2feaa0c55ad015"
# Format 2 gave the two talks one key, so it fetched only the first.
TALKS = [f"/docs/talk?session=5f1d7a3c9e4b2a6d8c0e1f3{last}" for last in "ab"]
LATE_TALK = "/docs/late-talk?session=64b8c2e0a1d3f5079b6c4e2d"
ADDED_IN_2 = [APP, NOTES, MEMBERS, WITH_SESSION_ID, *TALKS]
DRAWN_TEXT = "A script drew this text"
SCRIPT = """fetch("/docs/data").then(answer => answer.json()).then(data => {
    document.body.innerHTML = `<p>${data.text}</p><a href="${data.link}">On</a>`;
});"""


def routes(format_number, edition):
    """The site. Its second edition changes one page, which then links to new ones."""
    news = b"<title>News</title><p>The first edition"
    if edition == 2:
        news = b"<title>News</title><p>The second edition" + links(*LATE_PAGES)
    home = links("news", "same", "moved", "missing", "secret", "film.mp4", "/elsewhere")
    if format_number >= 2:
        home += links(*ADDED_IN_2)
    return {
        "/robots.txt": text("User-agent: *\nDisallow: /docs/secret\n"),
        "/docs/": reply(b"<title>Home</title>" + home, 200, "Set-Cookie: visitor=1; Path=/"),
        "/docs/news": reply(news),
        "/docs/same": reply("<title>Same</title><p>This page never changes"),
        "/docs/moved": redirect("/docs/same"),
        **{path: reply(f"<title>Late</title><p>A late page, {path}") for path in LATE_PAGES},
        **(_routes_added_in_2(edition) if format_number >= 2 else {}),
    }


def _routes_added_in_2(edition):
    members = reply("<title>Members</title><p>Open to all, for now")
    if edition == 2:
        members = reply("<title>Forbidden</title><p>For members only", 403)
    data = json.dumps({"text": DRAWN_TEXT, "link": "/docs/drawn"})
    return {
        APP: reply("<title>App</title><body><script src=/docs/app.js></script>"),
        "/docs/app.js": reply(SCRIPT, type="text/javascript"),
        "/docs/data": reply(data, type="application/json"),
        "/docs/drawn": reply("<title>Drawn</title><p>Only a script links here"),
        NOTES: text(f"Release notes\n\n{ORIGIN}/docs/same has the details.\nThat is all.\n"),
        MEMBERS: members,
        WITH_SESSION_ID: reply("<title>Basket</title><p>Your basket is empty"),
        TALKS[0]: reply("<title>Bees</title><p>A talk on keeping bees"),
        TALKS[1]: reply("<title>Tides</title><p>A talk on predicting tides"),
        LATE_TALK: reply("<title>Maps</title><p>A talk on drawing maps"),
    }


def serve(format_number):
    """The site's second edition. Tests take turns, as only one can listen at the stored address."""

    def start():
        with suppress(OSError):
            return Site(routes(format_number, 2), ADDRESS, port=PORT)

    return closing(wait_for(start))


def answers(format_number, gossamer):
    """What the public commands say of the crawl: the JSON lines of each, by its command line."""
    commands = [
        *(["sql", query] for query in QUERIES),
        *(["sql", query, "--at", "first"] for query in QUERIES[:5]),
        *(["why", ORIGIN + path] for path in ASKED_PATHS),
        *(["history", ORIGIN + path] for path in ASKED_PATHS[:5]),
        ["changes"],
        ["snapshot"],
    ]
    if format_number >= 2:
        commands += [
            ["sql", "select url, rendered from pages order by url"],
            ["sql", "select * from metadata order by url"],
            *(["why", ORIGIN + path] for path in (*ADDED_IN_2, LATE_TALK)),
            *(["history", ORIGIN + path] for path in (APP, MEMBERS)),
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
    said = json.loads((fixture / "answers.json").read_text())
    if (
        format_number == 2
    ):  # it answered for the wrong talk; test_upgraded_urls.py has the right answer
        del said[f"why {ORIGIN}{TALKS[1]}"]
    return said


def install(format_number, gossamer):
    """Unpacks the crawl for `gossamer`, with its table in PostgreSQL if that is set to use one."""
    then = unpack(format_number, gossamer.dir)
    if table := gossamer.env.get("GOSSAMER_TABLE"):
        (gossamer.dir / "table.sqlite").unlink()
        restore(format_number, table, str(gossamer.dir))
    return then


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
    said = answers(format_number, gossamer)
    (fixture / "answers.json").write_text(json.dumps(said, indent=1) + "\n")
    shutil.rmtree(gossamer.dir / "cache")
    with tarfile.open(fixture / "crawl.tar.xz", "w:xz") as archive:
        for path in sorted(gossamer.dir.iterdir()):
            archive.add(path, path.name)
