"""Five real manuals, served by nginx on many loopback addresses.

Needs: apt-get install nginx-light python3.11-doc postgresql-doc-15 sqlite3-doc python-django-doc
debian-handbook
"""

import gzip
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import trustme

from benchmarks.common.harness import CORES

MANUALS = (
    "python3.11/html",
    "postgresql-doc-15/html",
    "sqlite3",
    "python-django-doc/html",
    "debian-handbook/html/ja-JP",
)
PORT = 8080
_CONFIG = """
daemon off; user root; pid {work}/nginx.pid; error_log {work}/error.log crit;
worker_rlimit_nofile 16384;
events {{ worker_connections 8192; }}
http {{
  client_body_temp_path {work}; proxy_temp_path {work}; fastcgi_temp_path {work};
  uwsgi_temp_path {work}; scgi_temp_path {work};
  types {{ text/html html; }}
  log_format counted '$status $server_addr $uri $request_uri';
  access_log {work}/access.log counted buffer=256k;
  sendfile on; gzip_static on; keepalive_requests 1000; absolute_redirect off;
  map $server_addr $manual {{ ~\\.(\\d+)$ $1; }}
  ssl_certificate {work}/site.pem; ssl_certificate_key {work}/site.pem;
  server {{ listen {port} {tls}; root {corpus}/$manual; }}
}}
"""


class Served(NamedTuple):
    seeds: Path
    authority: Path  # the certificate to trust
    log: Path

    def requests(self) -> list[tuple[str, str, str]]:
        """Address, file and request target of each answer with 200. Read it after nginx stops."""
        rows = (line.split(" ") for line in self.log.read_text(errors="replace").splitlines())
        return [(row[1], row[2], row[-1]) for row in rows if row[0] == "200"]


def corpus() -> Path:
    """Each manual's HTML, with a gzipped copy, in folders numbered from 1."""
    folder = Path(tempfile.gettempdir(), "gossamer-manuals")
    if not (folder / "complete").exists():
        for number, manual in enumerate(MANUALS, 1):
            if not (source := Path("/usr/share/doc", manual)).is_dir():
                sys.exit(f"{source} is missing.{__doc__}")
            for page in source.rglob("*.html"):
                copy = folder / str(number) / page.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(page.read_bytes())
                Path(f"{copy}.gz").write_bytes(gzip.compress(page.read_bytes(), 6))
        (folder / "complete").touch()
    return folder


def large_corpus() -> Path:
    """PostgreSQL's manual, each page filled up to 200 kB with the bodies of those after it."""
    folder = Path(tempfile.gettempdir(), "gossamer-large-pages")
    if not (folder / "complete").exists():
        (folder / "1").mkdir(parents=True, exist_ok=True)
        pages = {path.name: path.read_bytes() for path in sorted((corpus() / "2").glob("*.html"))}
        bodies = [
            page.partition(b"<body")[2].partition(b">")[2].rpartition(b"</body>")[0]
            for page in pages.values()
        ] * 2
        for number, (name, page) in enumerate(pages.items(), 1):
            page = page.rpartition(b"</body>")[0]
            for body in bodies[number:]:
                if len(page) + len(body) / 2 > 200_000:
                    break
                page += body
            (folder / "1" / name).write_bytes(page)
            (folder / "1" / f"{name}.gz").write_bytes(gzip.compress(page, 6))
        (folder / "complete").touch()
    return folder


@contextmanager
def serve(
    work: Path, copies: int = 1, *, tls: bool = False, folder: Path | None = None
) -> Iterator[Served]:
    """Copy `c` of manual `m` is at 127.1.c.m. nginx keeps to the last core."""
    folder = folder or corpus()
    numbers = sorted(path.name for path in folder.iterdir() if path.is_dir())
    hosts = [f"127.1.{copy}.{number}" for copy in range(copies) for number in numbers]
    served = Served(work / "seeds.txt", work / "ca.pem", work / "access.log")
    served.seeds.write_text(
        "".join(f"http{'s' * tls}://{host}:{PORT}/index.html\n" for host in hosts)
    )
    authority = trustme.CA()
    authority.cert_pem.write_to_path(served.authority)
    authority.issue_cert(*hosts).private_key_and_cert_chain_pem.write_to_path(work / "site.pem")
    with nginx(work, _CONFIG.format(work=work, corpus=folder, port=PORT, tls="ssl" * tls)):
        yield served


@contextmanager
def nginx(work: Path, config: str) -> Iterator[None]:
    (work / "nginx.conf").write_text(config)
    process = subprocess.Popen(
        ["taskset", "-c", str(CORES[-1]), "nginx", "-c", work / "nginx.conf"]
    )
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                    break
            time.sleep(0.05)
        yield
    finally:
        process.terminate()
        process.wait()
