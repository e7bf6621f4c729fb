"""Copies of a crawl that has lost files."""

from support.server import star


def test_a_copy_does_without_parquet_files_but_not_without_segments(gossamer, serve):
    gossamer.crawl(serve(star(2)).url())
    pages = gossamer.sql(query := "select url, text from pages order by url")
    parts = list(gossamer.dir.glob("parquet/**/*.parquet"))
    assert parts and len(pages) == 3
    for part in parts:
        part.unlink()
    gossamer.run("copy", "crawl", "copy")
    assert gossamer.sql(query, "--dir", "copy") == pages

    segment = gossamer.warcs[0]
    segment.write_bytes(segment.read_bytes()[:-10])
    assert "check --repair" in gossamer.run("copy", "crawl", "second", status=1).stderr
    segment.unlink()
    assert "check --repair" in gossamer.run("copy", "crawl", "second", status=1).stderr
    gossamer.run("check", "--repair")
    gossamer.run("copy", "crawl", "second")
