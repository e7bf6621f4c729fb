"""What a user's function returns, as rows and as Parquet."""

import dataclasses
import datetime
import decimal
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

Row = dict[str, Any]
_PLAIN = (bytes, datetime.datetime, datetime.date, decimal.Decimal)


def rows_from(result: Any) -> list[Row]:
    """A record is a row, a list or generator several, None no row, and all else a `value`."""
    is_many = isinstance(result, list | Iterator)
    return [_row(item) for item in (result if is_many else [result]) if item is not None]


def _row(item: Any) -> Row:
    if hasattr(item, "_asdict"):
        item = item._asdict()
    elif not (isinstance(item, Mapping | msgspec.Struct) or dataclasses.is_dataclass(item)):
        item = {"value": item}
    row: Row = msgspec.to_builtins(item, builtin_types=_PLAIN, str_keys=True, enc_hook=_unusual)
    msgspec.json.encode(row)  # raises for text that Parquet cannot hold, while the page is known
    return row


def _unusual(value: Any) -> Any:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a row cannot hold a {type(value).__name__}")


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
