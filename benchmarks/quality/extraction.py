"""Main text beside trafilatura's: uv run --group peers -m benchmarks.quality.extraction [ARTICLES]

Five manuals are crawled, and the view `pages` is compared with what each manual's own template
marks as content. Words count with their repeats. With a folder of news pages, which common/articles.py
describes, the speed on those is measured too.
"""

import gzip
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import trafilatura
import turbohtml

import gossamer
from benchmarks.common import articles, manuals
from benchmarks.common.harness import CORES, GOSSAMER, Usage, isolate, measure, print_table

# What holds the content, and what inside that is navigation.
TEMPLATES = (
    ("div.body", "a.headerlink"),
    ("body", ".navheader, .navfooter"),
    ("body", "div.nosearch:has(.mainmenu)"),
    ("#yui-main", "a.headerlink"),
    ("body", "#banner, #title, .docnav"),
)
SAMPLE = 60


def words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[a-z0-9]+|[^\W\x00-\x7f]", text.lower()))


def truth(html: bytes, content: str, navigation: str) -> tuple[Counter[str], Counter[str]]:
    document = turbohtml.parse(html, detect_encoding=True)
    document.remove("head, script, style, svg")
    everything = words(document.to_text())
    document.remove(navigation)
    main = words((document.select_one(content) or document).to_text())
    return main, everything - main


@contextmanager
def crawled(corpus: Path, copies: int, *flags: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work, "crawl")
        with manuals.serve(Path(work), copies, folder=corpus) as served:
            command = ["crawl", "--seeds", served.seeds, "--delay", 0, "--quiet", "--dir", folder]
            measure([*GOSSAMER, *command, *flags])
        yield folder


def file_of(corpus: Path, url: str) -> Path:
    parts = urlsplit(url)
    path = corpus / str(parts.hostname).rpartition(".")[2] / unquote(parts.path[1:])
    return path / "index.html" if path.is_dir() else path


def quality(folder: Path) -> None:
    rows = []
    for number, (manual, template) in enumerate(zip(manuals.MANUALS, TEMPLATES, strict=True), 1):
        query = f"select url, text from pages where site = '127.1.0.{number}' order by url"
        pages = gossamer.open(folder).sql(query).fetchall()
        sums: Counter[str] = Counter()
        for url, ours in random.Random(1).sample(pages, SAMPLE):
            html = file_of(manuals.corpus(), url).read_bytes()
            main, navigation = truth(html, *template)
            sums.update(main=main.total(), navigation=navigation.total())
            for name, text in (("ours", ours), ("theirs", trafilatura.extract(html))):
                sums[f"{name} main"] += (words(text or "") & main).total()
                sums[f"{name} navigation"] += ((words(text or "") - main) & navigation).total()
        shares = (
            sums[f"{who} {part}"] / sums[part]
            for part in ("main", "navigation")
            for who in ("ours", "theirs")
        )
        rows.append((manual.partition("/")[0], *(f"{share:.1%}" for share in shares)))
    print_table(
        ["Manual", "main text kept", "by trafilatura", "navigation left", "by trafilatura"], rows
    )


def trafilatura_rate(sample: list[bytes], beside: Future[Usage]) -> float:
    """Pages a CPU-second, over whole rounds of the sample until the other has ended."""
    os.sched_setaffinity(0, CORES[:1])
    began, pages = time.process_time(), 0
    while not (pages and beside.done()):
        for html in sample:
            trafilatura.extract(html)
        pages += len(sample)
    os.sched_setaffinity(0, CORES)
    return pages / (time.process_time() - began)


def speed(name: str, corpus: Path, folder: Path) -> tuple[object, ...]:
    """Our time includes starting up, reading the archive, the Markdown and writing Parquet.

    Both run at once on one core, so that a drift in the machine's speed hits them alike.
    """
    pages = "select url from captures where status = 200 and mime = 'text/html' order by url"
    urls = gossamer.open(folder).sql(pages).fetchall()
    files = sorted({file_of(corpus, url) for (url,) in urls})
    sample = [file.read_bytes() for file in random.Random(1).sample(files, min(len(files), 400))]
    query = "select count(title), max(length(text)), max(length(markdown)) from pages"
    command = [*GOSSAMER, "sql", query, "--quiet", "--dir", folder]
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(measure, command, core=CORES[0])
        theirs = trafilatura_rate(sample, building)
    first, second = building.result(), measure(command)
    ours = len(urls) / first.cpu
    figures = (round(ours), round(theirs), f"{ours / theirs:.1f}", first.peak_mb)
    return (name, len(urls), *figures, f"{second.wall:.2f} s")


def news_corpus(pages: list[articles.Article], folder: Path) -> Path:
    for number, page in enumerate(pages, 1):
        (folder / str(number)).mkdir()
        (folder / f"{number}/index.html").write_bytes(page.html)
        (folder / f"{number}/index.html.gz").write_bytes(gzip.compress(page.html, 6))
    return folder


def main(news: list[str]) -> None:
    rows = []
    for copies in (1, 4):
        with crawled(manuals.corpus(), copies) as folder:
            rows.append(speed("manuals", manuals.corpus(), folder))
            if copies == 1:
                quality(folder)
    for path in news:
        with tempfile.TemporaryDirectory() as work:
            corpus = news_corpus(articles.load(Path(path)), Path(work))
            with crawled(corpus, 25, "--scope", "page") as folder:
                rows.append(speed("news", corpus, folder))
    header = ["", "pages", "pages/CPU-s", "trafilatura's", "ratio", "peak MB", "second query"]
    print_table(header, rows)


if __name__ == "__main__":
    isolate()
    main(sys.argv[1:])
