"""Writes the fixture of a released format. Run it with a Python that has that release installed:

PYTHONPATH=tests .ci/loopback-only RELEASE/bin/python tests/formats/make_fixture.py FORMAT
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        gossamer = Gossamer(Path(folder))
        site = Site(released.routes(1), released.ADDRESS, port=released.PORT)
        gossamer.crawl(site.url("/docs/"))
        gossamer.run("snapshot", "first")
        site.routes = released.routes(2)
        gossamer.crawl("--refresh", "--max-pages", 5)
        gossamer.run("site", "set", released.ADDRESS, "--priority", 2)
        gossamer.run("add", site.url(released.LATE_PAGES[-1]))
        (gossamer.home / "job.py").write_text(released.JOB)
        gossamer.run("map", "job.py:lengths")
        released.pack(int(sys.argv[1]), gossamer)
        dump = released.FIXTURES / f"format-{sys.argv[1]}" / "postgres.sql.xz"
        dump.write_bytes(lzma.compress(dump_on_postgres(gossamer).encode()))
