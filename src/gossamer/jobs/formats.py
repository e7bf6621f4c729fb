"""Rows as JSON lines and as CSV. Crawled text stays text in both."""

import csv
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from typing import Any, TextIO

import duckdb
import pyarrow as pa

from gossamer.jobs.session import Relation, failure
from gossamer.text import json_text, printable

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


def rows_of(relation: Relation) -> Iterator[list[Any]]:
    try:
        for batch in relation.to_arrow_reader(500):
            columns = [[_plain(value) for value in column.to_pylist()] for column in batch.columns]
            yield from map(list, zip(*columns, strict=True))
    except (duckdb.Error, pa.ArrowException) as error:
        raise failure(error) from None


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    # DuckDB's sum of integers is a 128-bit decimal.
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return printable(value)
    return "" if value is None else json_text(value).strip('"')


def write_jsonl(relation: Relation, out: TextIO) -> int:
    names, count = list(relation.columns), 0
    for at, name in enumerate(names):
        names[at] = f"{name}_{at}" if name in names[:at] else name
    for row in rows_of(relation):
        out.write(json_text(dict(zip(names, row, strict=True))) + "\n")
        count += 1
    return count


def write_csv(relation: Relation, out: TextIO) -> int:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    writer, count = csv.writer(out, lineterminator="\n"), -1
    for row in chain([relation.columns], rows_of(relation)):
        writer.writerow(
            "'" * bool(isinstance(v, str) and _FORMULA.match(v)) + cell_text(v) for v in row
        )
        count += 1
    return count
