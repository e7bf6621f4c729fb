"""The built-in jobs. A change in what one returns needs a new version."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from gossamer.extract.page import Page
from gossamer.jobs import metadata
from gossamer.jobs.duplicates import SKETCH_COLUMNS, sketch
from gossamer.web.urls.keys import key_of

_TEXTS = ("title", "description", "canonical", "language", "text", "markdown")

SCHEMAS = {
    "pages": pa.schema(
        [
            ("capture", pa.int64()),
            ("url", pa.string()),
            *((name, pa.string()) for name in _TEXTS),
            *SKETCH_COLUMNS,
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
    return "2+pdf" if find_spec("pypdf") else "2"


def pages(page: Page) -> Iterator[dict[str, Any]]:
    yield {
        **{name: getattr(page, name) or None for name in _TEXTS},
        **sketch(page.title, page.text),
    }


def links(page: Page) -> Iterator[dict[str, Any]]:
    for target, anchor, rel in page.links:
        yield {"target": target, "anchor": anchor, "rel": rel, "key": key_of(target)}
