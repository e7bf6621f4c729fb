import gzip
import io
import json
import pickle
import random
import tracemalloc
import zlib
from contextlib import contextmanager, redirect_stdout
from hashlib import sha1

import brotli
import duckdb
import pyarrow as pa
import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject
from support.program import Gossamer
from support.server import Site, page, reply

import gossamer as api
from gossamer.cli import inspect
from gossamer.fetch.head import parse_head
from gossamer.jobs.formats import rows_of
from gossamer.page.extract.page import Page

NOISE_BYTES = 68 << 20
LONG_TEXT = b"line\n" * (NOISE_BYTES // 5)


def dictionary(**entries):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})


def pdf_with_picture(size):
    writer = PdfWriter()
    sheet, picture, text = (writer.add_blank_page(99, 99), *(DecodedStreamObject() for _ in "ab"))
    picture.set_data(random.Random(0).randbytes(size))
    picture.update(dictionary(Subtype=NameObject("/Image")))
    text.set_data(b"/I Do BT /F 12 Tf 9 9 Td (Annual report) Tj ET")
    font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    resources = dictionary(
        Font=dictionary(F=font), XObject=dictionary(I=writer._add_object(picture))
    )
    sheet.update(dictionary(Contents=writer._add_object(text), Resources=resources))
    writer.write(file := io.BytesIO())
    return file.getvalue()


@contextmanager
def holding_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    program = Gossamer(tmp_path_factory.mktemp("large"), may_fork=True)
    pdf = pdf_with_picture(NOISE_BYTES)
    (program.home / "hook.py").write_text(
        "def extract(page):\n"
        "    if page.mime == 'application/pdf':\n"
        "        yield {'size': len(page.body)}\n"
    )
    coded = ("Content-Encoding: gzip",)
    site = Site(
        {
            "/": page("/r.pdf", "/long.txt"),
            "/r.pdf": reply(pdf, type="application/pdf"),
            "/long.txt": reply(gzip.compress(LONG_TEXT, 1), 200, *coded, type="text/plain"),
        }
    )
    try:
        program.crawl(site.url(), "--plugin", "hook.py")
    finally:
        site.close()
    program.url, program.digest, program.size = site.url, sha1(pdf).digest(), len(pdf)
    return program


def test_a_large_pdf_has_text_and_text_past_the_limit_is_named(large):
    done = large.run("export", "jsonl")
    texts = {row["url"]: row["text"] for row in map(json.loads, done.stdout.splitlines())}
    assert texts[large.url("/r.pdf")] == "Annual report"
    assert texts[large.url("/long.txt")] is None
    assert "1 page past a size limit" in done.stderr
    assert large.sql("select url, error from map_errors where job = 'pages'") == [
        (large.url("/long.txt"), "TooLarge: over 64 MiB decoded, so not read")
    ]


def test_hooks_and_other_programs_warcs_give_whole_bodies(large):
    assert large.sql("select size from items") == [(large.size,)]
    large.run("map", "hook.py:extract", "--name", "theirs", "--warc", large.dir / "warc/*")
    assert large.sql("select size from theirs") == [(large.size,)]


def test_no_reader_holds_a_large_record_in_memory(large, tmp_path):
    crawl, url = api.open(large.dir), large.url("/r.pdf")
    options = inspect.Namespace(
        storage=crawl._storage, url=url, at=None, headers=False, served=False, json=False
    )
    crawl.export("mirror", tmp_path / "imports", where="false")
    with holding_under(48):
        assert crawl.check().ok
        assert crawl.get(url).text == "Annual report"
        for kind in ("warc", "files", "mirror"):
            crawl.export(kind, tmp_path / kind)
        with (tmp_path / "got").open("w") as out, redirect_stdout(out):
            inspect.get(options)
    for path in (tmp_path / "got", *tmp_path.glob("*/*/r.pdf")):
        assert sha1(path.read_bytes()).digest() == large.digest
    assert [path.read_bytes() == LONG_TEXT for path in tmp_path.glob("*/*/long.txt")] == [True] * 2


def test_rows_are_fetched_by_their_size():
    rows = duckdb.connect().sql("SELECT repeat('x', 1000000 + range) FROM range(100)")
    with holding_under(20):
        assert [len(text) - 1_000_000 for (text,) in rows_of(rows)] == list(range(100))


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


CODERS = {
    "gzip": lambda data: gzip.compress(data[:99], 1) + gzip.compress(data[99:], 1) + b"junk",
    "zstd": lambda data: zstd(data[:99]) + zstd(data[99:]),
    "deflate": lambda data: zlib.compress(data, 1, wbits=-15),
    "br": lambda data: brotli.compress(data, quality=0),
    "deflate, gzip": lambda data: gzip.compress(zlib.compress(data, 1), 1),
    "br, deflate": lambda data: data,  # the header is wrong
}


@pytest.mark.parametrize("coding", CODERS)
@pytest.mark.parametrize("noise", [0, 5 << 20])
def test_a_large_body_is_decoded_as_a_small_one_is(coding, noise):
    data = b"<" + random.Random(1).randbytes(noise) + b"abc" * (2 << 20)
    head = parse_head(f"HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\n\r\n".encode())
    sent = CODERS[coding](data)
    whole = Page("http://a/", 0, head, sent)
    assert whole.mime and pickle.loads(pickle.dumps(whole)).body == data


def test_a_link_check_names_a_page_that_is_too_large_to_read(gossamer, serve):
    long_page = reply(gzip.compress(b"<p>" + LONG_TEXT, 1), 200, "Content-Encoding: gzip")
    site = serve({"/": page("/long#end"), "/long": long_page})
    done = gossamer.run("check-links", site.url(), "--delay", 0, status=1)
    assert f"over 64 MiB decoded, so not read: {site.url('/long')}" in done.stdout + done.stderr
