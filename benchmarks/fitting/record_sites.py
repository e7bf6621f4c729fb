"""Records how real sites grow as they are crawled: Debian's manuals, each crawled from its index.

    uv run -m benchmarks.fitting.record_sites download /tmp/manuals   # with apt-get; installs nothing
    uv run -m benchmarks.fitting.record_sites record /tmp/manuals     # writes site-growth.json

A recording is the number of new URLs that each fetch found, in the crawl's own order.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.common import manuals
from benchmarks.common.harness import GOSSAMER, isolate
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.layout.conditions import IS_PAGE

RECORDINGS = Path(__file__).with_name("site-growth.json")
PACKAGES = """
apache2-doc bison-doc cmake-doc debian-handbook debian-policy debian-reference-en developers-reference
erlang-doc exim4-doc-html gdb-doc gettext-doc git-doc gnuplot-doc gnutls-doc graphviz-doc groff
imagemagick-6-doc libcairo2-doc libcurl4-doc libeigen3-doc libglib2.0-doc libgtk-3-doc libxml2-doc
libfftw3-doc libgsl-doc libsdl2-doc libpango1.0-doc libarmadillo-doc libdbus-1-doc libevent-doc
libgmp10-doc libjsoncpp-doc libpcre2-doc libreadline-doc libtool-doc libuv1-doc lighttpd-doc maint-guide
maxima-doc nginx-doc ocaml-doc octave-doc postfix-doc postgresql-doc-15 python-aiohttp-doc python-attr-doc
python-babel-doc python-celery-doc python-click-doc python-cryptography-doc python-django-doc
python-flask-doc python-h5py-doc python-hypothesis-doc python-jinja2-doc python-lxml-doc python-markdown-doc
python-nltk-doc python-pil-doc python-psycopg2-doc python-pygments-doc python-pytest-doc python-requests-doc
python-scrapy-doc python-setuptools-doc python-sqlalchemy-doc python-tornado-doc python-werkzeug-doc
python3.11-doc r-doc-html ruby3.1-doc sphinx-doc sqlite3-doc tcl8.6-doc valgrind vim-doc zsh-doc
libboost1.74-doc wireshark-doc cppreference-doc-en-html libstdc++-12-doc libapr1-dev libssh-doc
libvorbis-dev libflac-doc libusb-1.0-doc libcppunit-doc gimp-help-en python-sympy-doc
""".split()  # noqa: SIM905
SMALLEST = 20


def download(folder: Path) -> None:
    for package in PACKAGES:
        with tempfile.TemporaryDirectory() as work:
            subprocess.run(["apt-get", "download", "-qq", package], cwd=work, check=False)
            for archive in Path(work).glob("*.deb"):
                (folder / package).mkdir(parents=True, exist_ok=True)
                subprocess.run(["dpkg", "-x", archive, folder / package], check=True)


def root_of(package: Path) -> Path | None:
    """The folder with an index that holds the most pages."""
    roots = [index.parent for index in package.rglob("index.html")]
    return max(roots, key=lambda root: (len(list(root.rglob("*.html"))), str(root)), default=None)


def record(root: Path) -> list[int]:
    with tempfile.TemporaryDirectory() as work:
        (corpus := Path(work, "corpus")).mkdir()
        (corpus / "1").symlink_to(root)
        with manuals.serve(Path(work), folder=corpus) as served:
            command = [
                "crawl",
                "--seeds",
                served.seeds,
                "--dir",
                f"{work}/out",
                "--delay",
                "0",
                "--quiet",
            ]
            subprocess.run([*GOSSAMER, *command], check=False)
        with closing(CrawlStorage(f"{work}/out").open_table()) as db:
            found = Counter(db.column("SELECT parent FROM urls"))
            keys = db.column(f"SELECT key FROM captures WHERE {IS_PAGE} ORDER BY id")
    return [found[key] for key in dict.fromkeys(keys)]


if __name__ == "__main__":
    action, folder = sys.argv[1], Path(sys.argv[2]).resolve()
    if action == "download":
        download(folder)
    else:
        isolate()
        found = {p.name: record(root) for p in sorted(folder.iterdir()) if (root := root_of(p))}
        kept = {name: pages for name, pages in found.items() if len(pages) >= SMALLEST}
        RECORDINGS.write_text(json.dumps(kept, separators=(",", ":")).replace("],", "],\n") + "\n")
