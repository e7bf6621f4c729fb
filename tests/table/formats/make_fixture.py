"""Writes the fixture of a released format. Run it with a Python that has that release installed:

PYTHONPATH=tests .ci/loopback-only RELEASE/bin/python tests/table/formats/make_fixture.py FORMAT
"""

import lzma
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
from support import released, servers
from support.outside import program
from support.program import Gossamer
from support.server import Site


def dump_on_postgres(gossamer):
    """The same table in PostgreSQL, as SQL that names no archive."""
    with closing(servers.Postgres()) as postgres:
        table, archive = postgres.new_database(), str(gossamer.home / "archive")
        gossamer.run("copy", gossamer.dir, table, "--archive", archive)
        with psycopg.connect(table) as connection:
            released.set_archive(connection, "")
        command = [program("pg_dump"), "--inserts", "--no-owner", table]
        sql = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return re.sub(r"(?m)^(?:\\|--|SET ).*\n", "", sql)


def write_crawl(format_number, gossamer):
    """Two runs with a snapshot between them. The second ends while URLs still wait."""
    site = Site(released.routes(format_number, 1), released.ADDRESS, port=released.PORT)
    gossamer.crawl(site.url("/docs/"), *(["--render", "auto"] if format_number >= 2 else []))
    gossamer.run("snapshot", "first")
    site.routes = released.routes(format_number, 2)
    gossamer.crawl("--refresh", "--max-pages", gossamer.json("status")["pages"] + 2)
    gossamer.run("site", "set", released.ADDRESS, "--priority", 2)
    gossamer.run("add", site.url(released.LATE_PAGES[-1]))
    if format_number >= 2:
        gossamer.run("add", site.url(released.LATE_TALK))
    (gossamer.home / "job.py").write_text(released.JOB)
    gossamer.run("map", "job.py:lengths")


if __name__ == "__main__":
    number = int(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        gossamer = Gossamer(Path(folder))
        write_crawl(number, gossamer)
        released.pack(number, gossamer)
        dump = released.FIXTURES / f"format-{number}" / "postgres.sql.xz"
        dump.write_bytes(lzma.compress(dump_on_postgres(gossamer).encode()))
