import bz2
import gzip
import json
import lzma
import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pyarrow as pa
import pytest
from obstore.store import S3Store
from support.program import Gossamer, wait_for
from support.server import Site, page, reply

import gossamer as api

ODD_NAME = "/caf%C3%A9%20100%25~.html"


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    program = Gossamer(tmp_path_factory.mktemp("destinations"), may_fork=True)
    site = Site({"/": page("/a", ODD_NAME), "/a": reply("<p>First"), ODD_NAME: reply("<p>Zweité")})
    try:
        program.crawl(site.url())
    finally:
        site.close()
    return program


@pytest.fixture
def crawl(crawled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return api.open(crawled.dir)


def with_arrow(codec):
    return lambda data: pa.CompressedInputStream(pa.BufferReader(data), codec).read()


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("kind", "name", "decompress"),
    [
        ("jsonl", "x.jsonl.gz", gzip.decompress),
        ("jsonl", "X.NDJSON.GZ", gzip.decompress),
        ("jsonl", "x.jsonl.br", with_arrow("brotli")),
        ("chunks", "x.jsonl.zst", with_arrow("zstd")),
        ("csv", "x.csv.bz2", bz2.decompress),
        ("cdxj", "x.xz", lzma.decompress),
        ("broken-links", "x.csv.lz4", with_arrow("lz4")),
    ],
)
def test_lines_are_compressed_as_the_name_says(crawl, kind, name, decompress):
    crawl.export(kind, "plain")
    crawl.export(kind, name)
    assert decompress(Path(name).read_bytes()) == Path("plain").read_bytes() != b""
    assert {path.name for path in Path().iterdir()} == {name, "plain"}


def test_a_warc_is_compressed_unless_its_name_ends_with_warc(crawl):
    crawl.export("warc", "x.warc.gz")
    crawl.export("warc", "x.warc")
    packed, plain = gzip.decompress(Path("x.warc.gz").read_bytes()), Path("x.warc").read_bytes()
    assert plain.startswith(b"WARC/1.1")
    assert plain.split(b"WARC/1.1")[2:] == packed.split(b"WARC/1.1")[2:] != []


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("jsonl", "gs://bucket/x.jsonl", "cannot write to gs://"),
        ("jsonl", Path("https://example.invalid/x"), "cannot write to https://"),
        ("jsonl", "s3://bucket/folder/", "add its name"),
        ("jsonl", "s3://bucket/x?secret_access_key=1", "--output takes no credentials"),
        ("jsonl", "x.csv.gz", "or use `export csv`"),
        ("csv", "x.xlsx", "end the name with .csv"),
        ("jsonl", "x.jsonl.zip", "no .zip file"),
        ("broken-links", "x.jsonl", "broken-links --json"),
        ("parquet", "x.parquet.gz", "its own compression"),
        ("warc", "x.warc.zst", "end the name with .warc.gz"),
        ("mirror", "site.tar.gz", "writes a folder"),
        ("markdown", "all.md", "writes a folder"),
    ],
)
def test_a_name_that_says_something_else_is_refused(crawl, kind, name, message):
    with pytest.raises(api.UsageError, match=message):
        crawl.export(kind, name)
    assert not any(Path().iterdir())


def test_a_name_that_promises_nothing_is_taken(crawl):
    assert crawl.export("files", "example.com.br").written == 3
    assert crawl.export("jsonl", "pages.2026-01.txt").written == 3


def test_files_and_folders_go_to_s3(crawled, crawl, s3, monkeypatch):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    crawled.env |= s3.env
    place = s3.new_prefix()
    bucket = S3Store.from_url(place, client_options={"allow_http": True})

    def stored(folder):
        names = [file["path"] for batch in bucket.list(folder) for file in batch]
        return {n.removeprefix(f"{folder}/"): bytes(bucket.get(n).bytes()) for n in names}

    done = crawled.run("export", "jsonl", "-o", f"{place}/one/x.jsonl.gz?region=us-east-1")
    assert done.stdout == f"Wrote 3 pages to {place}/one/x.jsonl.gz\n"
    lines = gzip.decompress(stored("one")["x.jsonl.gz"]).splitlines()
    assert {"First", "Zweité"} < {json.loads(line)["text"] for line in lines}
    for kind in ("markdown", "files", "mirror"):
        crawl.export(kind, kind)
        assert crawl.export(kind, Path(place, kind)).path == f"{place}/{kind}"
        assert stored(kind) == files_in(Path(kind))
    assert bucket.get("mirror/index.html").attributes["Content-Type"] == "text/html"
    with pytest.raises(api.UsageError, match="a folder with files in it"):
        crawl.export("files", f"{place}/files/")

    bucket.put("mirror/notes.txt", b"mine")
    for output in ("mirror", f"{place}/mirror"):
        crawl.export("mirror", output, where="url LIKE '%/a'")
    assert stored("mirror") == files_in(Path("mirror")) | {"notes.txt": b"mine"}
    assert not [*Path().glob("s3:*"), *crawled.home.glob("s3:*")]


@pytest.mark.parametrize(("kind", "parent"), [("csv", "."), ("mirror", "out")])
def test_the_next_export_removes_the_private_draft_of_a_killed_one(crawled, crawl, kind, parent):
    endless = "(SELECT sum(hash(range) % 2) FROM range(1000000000000)) > 0"
    process = crawled.start("export", kind, "-o", Path("out").absolute(), "--where", endless)
    try:
        [lock] = wait_for(lambda: list(Path(parent).glob(".*/owner.lock")), process, seconds=30)
        assert stat.S_IMODE(lock.parent.stat().st_mode) == 0o700
        crawl.export(kind, "out")
        assert lock.exists(), "the draft of a running export was removed"
    finally:
        process.kill()
        process.communicate()
    crawl.export(kind, "out")
    assert not [path for path in Path(parent).glob(".*") if path.is_dir()]


def test_the_next_link_check_removes_the_crawl_of_a_killed_one(gossamer, serve, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    gossamer.env["TMPDIR"] = str(temporary)
    killed = threading.Event()
    site = serve({"/": lambda _: killed.wait(60) and page()})
    process = gossamer.start("check-links", site.url(), "--delay", 0)
    wait_for(lambda: "/" in site.paths, process)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    killed.set()
    assert any(temporary.iterdir())
    gossamer.run("check-links", site.url(), "--delay", 0)
    assert not any(temporary.iterdir())


def test_a_demo_stays_until_the_next_one(gossamer, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    gossamer.env["TMPDIR"] = str(temporary)
    for _ in range(2):
        output = gossamer.run("demo", "--sites", 1, "--pages", 2).stdout
    [folder] = temporary.iterdir()
    assert str(folder) in output
    assert gossamer.json("check", "--dir", folder)["ok"]


def test_a_copy_of_a_users_code_goes_with_its_process(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    (tmp_path / "job.py").write_text("def f(page): pass\nprint(__file__)")
    script = (
        "import os; from gossamer.usercode import Code\n"
        "code = Code.of_file('job.py', 'f'); os.remove('job.py'); code.load()"
    )
    environment = os.environ | {"TMPDIR": str(temporary)}
    used = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert str(temporary).encode() in used
    assert not any(temporary.iterdir())
