"""The built-in jobs. A change in what one returns needs a new version."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
from rensa import RMinHash

from gossamer.extract.page import Page
from gossamer.jobs import metadata
from gossamer.web.urls.keys import key_of

PERMUTATIONS = 64
_SHINGLE_WORDS = 4
_SAMPLED_CHARACTERS = 200_000
_TEXTS = ("title", "description", "canonical", "language", "text", "markdown")

SCHEMAS = {
    "pages": pa.schema(
        [
            ("capture", pa.int64()),
            ("url", pa.string()),
            *((name, pa.string()) for name in _TEXTS),
            ("minhash", pa.list_(pa.uint32())),
        ]
    ),
    "links": pa.schema(
        [
            ("capture", pa.int64()),
            *((name, pa.string()) for name in ("url", "target", "anchor", "rel")),
            ("key", pa.int64()),
        ]
    ),
    **metadata.SCHEMAS,
}


def function_of(name: str) -> Callable[[Page], Iterator[dict[str, Any]]]:
    return {"pages": pages, "links": links, **metadata.FUNCTIONS}[name]


def version_of(name: str) -> str:
    if name in metadata.SCHEMAS:
        return metadata.VERSION + "+pdf" * (name == "_metadata" and bool(find_spec("pypdf")))
    if name == "links":
        return "2"
    return "1+pdf" if find_spec("pypdf") else "1"


def pages(page: Page) -> Iterator[dict[str, Any]]:
    yield {**{name: getattr(page, name) or None for name in _TEXTS}, "minhash": minhash(page.text)}


def links(page: Page) -> Iterator[dict[str, Any]]:
    for target, anchor, rel in page.links:
        yield {"target": target, "anchor": anchor, "rel": rel, "key": key_of(target)}


def minhash(text: str) -> list[int] | None:
    """The MinHash of a text's word shingles, or character shingles if its script has no spaces."""
    sample = text[:_SAMPLED_CHARACTERS].lower()
    if not (words := sample.split()):
        return None
    if len(sample) > 25 * len(words):
        words = list("".join(words))
    runs = zip(*(words[start:] for start in range(min(_SHINGLE_WORDS, len(words)))), strict=False)
    sketch = RMinHash(PERMUTATIONS, 1)
    sketch.update(list(map(" ".join, runs)))
    return list(sketch.digest())
