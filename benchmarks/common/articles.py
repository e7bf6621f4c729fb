"""Labelled news and blog pages, and how a text is scored against a label.

The folder holds NAME.html.gz for each page, and ground-truth.json with each NAME's `url` and
`articleBody`. That is the layout of Zyte's public article-extraction-benchmark.
"""

import gzip
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from urllib.parse import urlsplit


class Article(NamedTuple):
    host: str
    html: bytes
    body: str


class Score(NamedTuple):
    precision: float
    recall: float


def load(folder: Path) -> list[Article]:
    return [
        Article(
            urlsplit(label["url"]).hostname or "",
            gzip.decompress((folder / f"{name}.html.gz").read_bytes()),
            label["articleBody"],
        )
        for name, label in json.loads((folder / "ground-truth.json").read_text()).items()
    ]


def score(text: str, article: Article) -> Score:
    found, wanted = _four_grams(text), _four_grams(article.body)
    shared = (found & wanted).total()
    return Score(shared / (found.total() or 1), shared / (wanted.total() or 1))


def f1(scores: Sequence[Score]) -> float:
    precision, recall = (mean(column) for column in zip(*scores, strict=True))
    return 2 * precision * recall / (precision + recall or 1)


def _four_grams(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(zip(words, words[1:], words[2:], words[3:], strict=False))
