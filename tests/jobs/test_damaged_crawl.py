"""A damaged crawl is read as far as it is sound, and says what it leaves out."""

import gzip
import io
import json
import shutil
import zipfile

import pyarrow.parquet as pq
import pytest
from support import released
from support.server import reply, star
from warcio.archiveiterator import ArchiveIterator

import gossamer as api
from gossamer.errors import GossamerError
from gossamer.fetch.body import Body
from gossamer.table.crawl_storage import CrawlStorage

JOB = "def lengths(page): return {'length': len(page.text)}"


def overwrite(path, offset):
    data = bytearray(path.read_bytes())
    data[offset : offset + 4] = bytes(byte ^ 0x55 for byte in data[offset : offset + 4])
    path.write_bytes(data)


def urls_in(warc, kinds=("response", "revisit")):
    """Decompressing it whole verifies each record's CRC."""
    records = ArchiveIterator(io.BytesIO(gzip.decompress(warc)))
    return sorted(r.rec_headers["WARC-Target-URI"] for r in records if r.rec_type in kinds)


def test_queries_and_exports_go_on_with_the_sound_pages(gossamer, serve, caplog):
    site = serve(star(29))
    gossamer.crawl(site.url(), "--max-pages", 10)
    gossamer.crawl("--max-pages", 20)
    gossamer.crawl("--max-pages", "none")
    crawl, out = api.open(gossamer.dir), gossamer.home
    places = crawl.sql("""select url, "offset", length from captures
        where kind = 'page' order by id""").fetchall()
    files = {path: path.read_bytes() for path in gossamer.warcs}
    corrupted, cut, deleted = files
    overwrite(corrupted, places[4][1] + places[4][2] // 2)
    overwrite(corrupted, places[6][1] - 30)  # in a request, which costs no page
    cut.write_bytes(files[cut][: places[17][1] + 20])
    deleted.unlink()
    lost = [url for url, *_ in [places[4], *places[17:]]]
    sound = sorted(url for url, *_ in places if url not in lost)
    captured = sorted([*sound, site.url("/robots.txt")])

    done = gossamer.run("sql", "select url from pages order by 1", "--csv")
    assert done.stdout.split()[1:] == sound
    assert "Left out 14 pages" in done.stderr and "gossamer check --repair" in done.stderr
    for kind in ("jsonl", "csv", "parquet", "markdown", "warc", "cdxj", "wacz"):
        caplog.clear()
        exported = crawl.export(kind, out / kind)
        assert exported.written == (17 if kind in ("warc", "cdxj", "wacz") else 16)
        assert exported.left_out == 14 and len(caplog.messages) == 1
        assert "Left out 14" in caplog.text
    assert urls_in((out / "warc").read_bytes()) == captured
    for line in (out / "cdxj").read_text().splitlines():
        entry = json.loads(line.split(" ", 2)[2])
        data = (gossamer.dir / "warc" / entry["filename"]).read_bytes()
        assert urls_in(data[int(entry["offset"]) :][: int(entry["length"])]) == [entry["url"]]
    with zipfile.ZipFile(out / "wacz") as package:
        assert urls_in(package.read("archive/data.warc.gz")) == captured
        assert len(package.read("pages/pages.jsonl").splitlines()) == 1 + 16
    caplog.clear()
    assert sorted(page.url for page in crawl.pages()) == sound and "Left out 14" in caplog.text
    (out / "job.py").write_text(JOB)
    assert "Left out 14 pages" in gossamer.run("map", "job.py:lengths").stderr
    assert crawl.sql("select count(*) from lengths").fetchall() == [(16,)]
    assert "lengths leaves out 14 pages" in caplog.text
    for url, cause in zip(
        lost[:2] + lost[-1:], ("decompress", "cut short", "missing"), strict=True
    ):
        for read in (crawl.get, crawl.diff):
            with pytest.raises(GossamerError, match=f"{url} .* is lost .*{cause}.*check --repair"):
                read(url)

    for path, data in files.items():
        path.write_bytes(data)
    caplog.clear()
    assert crawl.sql("select count(*), count(text) from pages").fetchall() == [(30, 30)]
    assert gossamer.json("map", "job.py:lengths")["pages"] == 14
    assert crawl.sql("select count(*) from lengths").fetchall() == [(30,)]
    assert not crawl.sql("from map_errors").fetchall() and not caplog.messages


def test_a_revisit_is_left_out_with_its_lost_original(gossamer, serve):
    site = serve({"/": reply("<title>The same</title>")})
    gossamer.crawl(site.url())
    crawl, (first,) = api.open(gossamer.dir), gossamer.warcs
    gossamer.crawl("--refresh")
    assert crawl.sql("select title from pages").fetchall() == [("The same",)]
    first.unlink()
    exported = crawl.export("wacz", gossamer.home / "c.wacz", where="kind = 'page'")
    assert (exported.written, exported.left_out) == (0, 2)
    with zipfile.ZipFile(exported.path) as package:
        assert site.url().encode() not in package.read("pages/pages.jsonl")


def test_a_segment_that_is_cut_short_on_s3_costs_only_its_tail(
    gossamer, serve, on_cluster, monkeypatch
):
    gossamer.crawl(serve(star(9)).url())
    for name, value in gossamer.env.items():
        monkeypatch.setenv(name, value)
    crawl, store = api.open(), CrawlStorage.of().open_store()
    places = crawl.sql(
        """select warc_file, "offset" from captures where kind = 'page' order by id"""
    )
    path, offset = places.fetchall()[-3]
    name = path[path.index("warc/") :]
    data = store.read(name, 0, store.sizes("warc/")[name])
    store.write(name, [Body(data[: offset + 5])])
    # The pages are read last first, so that a range starts past the end of the file.
    last = crawl.sql("select arg_max(url, id) from captures").fetchall()[0][0]
    with pytest.raises(GossamerError, match="cut short"):
        crawl.get(last)
    exported = crawl.export("jsonl", gossamer.home / "pages.jsonl")
    assert (exported.written, exported.left_out) == (7, 3)
    store.write(name, [Body(data)])
    store.delete(next(iter(store.sizes("parquet/pages/"))))
    shutil.rmtree(gossamer.home / "cache")
    assert crawl.sql("select count(text) from pages").fetchall() == [(10,)]


def test_parquet_that_is_missing_or_damaged_is_rebuilt(gossamer, serve, caplog):
    gossamer.crawl(serve(star(159)).url())
    (gossamer.home / "job.py").write_text(JOB)
    gossamer.run("map", "job.py:lengths", "--workers", 1)
    crawl = api.open(gossamer.dir)
    queries = ["from pages order by url", "from lengths"]
    before = [crawl.sql(query).fetchall() for query in queries]
    for job in ("pages", "lengths"):
        deleted, cut, corrupted, _ = sorted((gossamer.dir / "parquet" / job).iterdir())
        deleted.unlink()
        cut.write_bytes(cut.read_bytes()[:-100])
        overwrite(corrupted, 200)
    for path in (gossamer.dir / "cache" / "views").iterdir():
        overwrite(path, 30)
    assert len(crawl.sql("from lengths").fetchall()) == 40
    assert "3 missing or damaged Parquet files" in caplog.text
    assert gossamer.json("map", "job.py:lengths")["pages"] == 120
    assert [crawl.sql(query).fetchall() for query in queries] == before
    assert pq.read_table(gossamer.dir / "parquet" / "pages").num_rows == 160


def test_damaged_parquet_of_format_1_is_rebuilt(gossamer):
    query, then = released.QUERIES[0], released.unpack(1, gossamer.dir)
    for path in (gossamer.dir / "parquet" / "pages").iterdir():
        overwrite(path, 4)
    assert gossamer.lines("sql", query) == then[f"sql {query}"]
