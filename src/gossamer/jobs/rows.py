"""Rows as Parquet."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from gossamer.results import Row


def parquet_of(rows: Sequence[Row], schema: pa.Schema | None) -> bytes:
    if schema is not None:
        table = pa.Table.from_pylist(rows, schema)
    else:
        names = dict.fromkeys(name for row in rows for name in row)
        table = pa.table({name: _column([row.get(name) for row in rows]) for name in names})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", compression_level=1)
    return bytes(sink.getvalue())


def _column(values: list[Any]) -> pa.Array:
    """A column of mixed types becomes text."""
    try:
        column = pa.array(values)
        if "struct<>" not in str(column.type):
            return column
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    texts = [
        v if v is None or isinstance(v, str) else msgspec.json.encode(v).decode() for v in values
    ]
    return pa.array(texts, pa.string())
