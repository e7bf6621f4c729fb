"""Main text beside trafilatura's, on five manuals: uv run --group peers benchmarks/extraction.py

The truth is what each manual's own template marks as content. Words count with their repeats.
"""

import random
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import manuals
import trafilatura
import turbohtml
from harness import CORES, GOSSAMER, isolate, measure, print_table

from gossamer.extract.page import Page
from gossamer.fetch.head import parse_head

HEAD = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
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


def quality() -> float:
    """Returns trafilatura's pages a CPU-second, weighted as the manuals are."""
    rows, seconds, pages = [], 0.0, 0
    for number, (manual, template) in enumerate(zip(manuals.MANUALS, TEMPLATES, strict=True), 1):
        files = sorted((manuals.corpus() / str(number)).rglob("*.html"))
        sums: Counter[str] = Counter()
        for file in random.Random(1).sample(files, SAMPLE):
            main, navigation = truth(html := file.read_bytes(), *template)
            began = time.process_time()
            theirs = trafilatura.extract(html) or ""
            seconds += (time.process_time() - began) * len(files) / SAMPLE
            sums.update(main=main.total(), navigation=navigation.total())
            for name, text in (
                ("ours", Page("http://a.test/", 0, HEAD, html).text),
                ("theirs", theirs),
            ):
                sums[f"{name} main"] += (words(text) & main).total()
                sums[f"{name} navigation"] += ((words(text) - main) & navigation).total()
        pages += len(files)
        shares = (
            sums[f"{who} {part}"] / sums[part]
            for part in ("main", "navigation")
            for who in ("ours", "theirs")
        )
        rows.append((manual.partition("/")[0], *(f"{share:.1%}" for share in shares)))
    print_table(
        ["Manual", "main text kept", "by trafilatura", "navigation left", "by trafilatura"], rows
    )
    return pages / seconds


def speed(theirs: float) -> None:
    rows = []
    for copies in (1, 4):
        with tempfile.TemporaryDirectory() as work:
            folder = ["--dir", Path(work, "crawl")]
            with manuals.serve(Path(work), copies) as served:
                measure(
                    [*GOSSAMER, "crawl", "--seeds", served.seeds, "--delay", 0, "--quiet", *folder]
                )
            pages = len({request[:2] for request in served.requests()})
            query = [
                *GOSSAMER,
                "sql",
                "select count(title), max(length(text)) from pages",
                "--quiet",
                *folder,
            ]
            first, second = measure(query, core=CORES[0]), measure(query)
            ours = pages / first.cpu
            rows.append(
                (
                    pages,
                    round(ours),
                    round(theirs),
                    f"{ours / theirs:.1f}",
                    first.peak_mb,
                    f"{second.wall:.2f} s",
                )
            )
    print_table(["Pages", "pages/CPU-s", "trafilatura's", "ratio", "peak MB", "second query"], rows)


if __name__ == "__main__":
    isolate()
    speed(quality())
