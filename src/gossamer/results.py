"""What a user's function returns, as rows."""

import dataclasses
import datetime
import decimal
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

Row = dict[str, Any]
_PLAIN = (bytes, datetime.datetime, datetime.date, decimal.Decimal)


class StandsForText:
    """A value that a row holds as its `str`."""

    __slots__ = ()


def rows_from(result: Any) -> list[Row]:
    """Converts a result to rows.

    A record gives one row, a list or generator several, and None no row. Anything else gives a row
    with the one column `value`.
    """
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
    if isinstance(value, str | StandsForText):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a row cannot hold a {type(value).__name__}")
