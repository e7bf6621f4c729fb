"""Pages as JSON lines of chunks: all of them, or those that differ between two points in time."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from gossamer.jobs.formats import rows_of, write_jsonl
from gossamer.jobs.session import Session, literal, parquet_source
from gossamer.page.extract.chunks import chunks_of
from gossamer.text import json_text
from gossamer.web.media import HTML_TYPES

_MARKDOWN_TYPES = ", ".join(map(literal, [*sorted(HTML_TYPES), "text/markdown", "text/x-markdown"]))
_IS_MARKDOWN = f"(rendered OR mime IN ({_MARKDOWN_TYPES}))"
_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "url", "title")),
        ("headings", pa.list_(pa.string())),
        ("text", pa.string()),
    ]
)


def write_chunks(session: Session, chosen: str, size: int, out: TextIO) -> int:
    """`chosen` is the FROM and WHERE clauses that select the pages."""
    return sum(1 for row in _chunks(session, chosen, size) if out.write(json_text(row) + "\n"))


def write_changed_chunks(
    session: Session, earlier: Session, chosen: str, withheld: str, size: int, out: TextIO
) -> int:
    """Writes the removed chunks, the updated ones, then the added ones. Only pages that differ are split.

    A removed chunk has only its id and URL if the condition `withheld` now holds for its page, or if
    the selectors have changed, as it may be what the user has dropped.
    """
    if earlier.settings.selectors_version != session.settings.selectors_version:
        is_shown = "false"
    else:
        is_shown = f"url NOT IN (SELECT url FROM pages WHERE {withheld})"
    with TemporaryDirectory(dir=session.scratch) as name:
        old_pages, new_pages, old, new = (Path(name, f"{n}.parquet") for n in range(4))
        versions = (
            f"SELECT url, title, md5(markdown) AS digest, {_IS_MARKDOWN} AS is_markdown {chosen}"
        )
        for side, path in ((earlier, old_pages), (session, new_pages)):
            side.query(f"COPY ({versions}) TO {literal(path)} (FORMAT parquet)")
        for side, own, other, path in (
            (earlier, old_pages, new_pages, old),
            (session, new_pages, old_pages, new),
        ):
            differing = f"FROM {parquet_source(own)} EXCEPT FROM {parquet_source(other)}"
            source = f"FROM pages WHERE url IN (SELECT url FROM ({differing}))"
            _store(_chunks(side, source, size), path)
        content = ", ".join(
            f"CASE WHEN {is_shown} THEN {column} END AS {column}"
            for column in ("title", "headings", "text")
        )
        only = "FROM {0} WHERE id NOT IN (SELECT id FROM {1})".format
        before, after = parquet_source(old), parquet_source(new)
        queries = (
            f"SELECT id, url, {content}, 'removed' AS change {only(before, after)}",
            f"SELECT new.*, 'updated' AS change FROM {after} new JOIN {before} old USING (id)"
            " WHERE new.title IS DISTINCT FROM old.title OR new.headings <> old.headings",
            f"SELECT *, 'added' AS change {only(after, before)}",
        )
        return sum(write_jsonl(session.select(query), out) for query in queries)


def _chunks(session: Session, source: str, size: int) -> Iterator[dict[str, Any]]:
    pages = session.select(f"SELECT url, title, markdown, {_IS_MARKDOWN} {source}")
    for url, title, markdown, is_markdown in rows_of(pages):
        for id_, headings, text in chunks_of(url, markdown or "", size, is_markdown=is_markdown):
            yield {"id": id_, "url": url, "title": title, "headings": headings, "text": text}


def _store(rows: Iterator[dict[str, Any]], path: Path) -> None:
    with pq.ParquetWriter(path, _SCHEMA) as writer:
        while batch := list(islice(rows, 2000)):
            writer.write_table(pa.Table.from_pylist(batch, _SCHEMA))
