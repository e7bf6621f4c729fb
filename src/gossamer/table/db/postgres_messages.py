"""Writes statements and their values as one message of PostgreSQL's simple protocol.

A pipeline would save the same round trips, but the server begins it before it has all of it. It
would then hold locks while a distant or frozen client sends the rest.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import msgspec
from psycopg.adapt import Transformer

from gossamer.table.db.connection import Row
from gossamer.table.db.postgres_server import Connection

_MOST_PREPARED = 400


class Statement(NamedTuple):
    """A statement with its values, and the list that its rows go into."""

    sql: str
    values: Sequence[Any]
    rows: list[Row]
    is_frequent: bool = False  # it is worth preparing


class IdPlaceholder(int):
    """A placeholder for an id that the server will draw: its position among its counter's new ids."""

    ids: str  # SQL for the array of those ids


class MessageWriter:
    """Encodes statements for one connection. Unless it is pooled, each is prepared at its first use."""

    def __init__(self, connection: Connection, *, prepares: bool) -> None:
        self._quote, self._prepares = Transformer(connection).as_literal, prepares
        self._prepared: dict[tuple[str, ...], bytes] = {}
        self._made = 0

    def forget_prepared(self) -> None:
        """After an error, it is unknown which statements of the message were prepared."""
        self._prepared.clear()

    def write(self, statements: Sequence[Statement]) -> tuple[bytes, list[list[Row]]]:
        """Returns the message, and a list for the rows of each of its parts."""
        parts: list[tuple[bytes, list[Row]]] = []
        for sql, values, rows, is_frequent in statements:
            typed = [self._literal(value) for value in values]
            if is_frequent and self._prepares:
                name = self._prepare(sql, [kind for _, kind in typed], parts)
                parts.append((b"EXECUTE " + name + _listed([value for value, _ in typed]), rows))
            else:
                parts.append((_inlined(sql, typed) if values else sql.encode(), rows))
        return b";".join(part for part, _ in parts), [rows for _, rows in parts]

    def _prepare(self, sql: str, kinds: list[str], parts: list[tuple[bytes, list[Row]]]) -> bytes:
        if (key := (sql, *kinds)) not in self._prepared:
            self._made += 1
            if self._made % _MOST_PREPARED == 0:
                self._prepared.clear()
                parts.append((b"DEALLOCATE ALL", []))
            self._prepared[key] = name = b"s%d" % self._made
            head = b"PREPARE " + name + _listed([kind.encode() for kind in kinds])
            parts.append((head + b" AS " + _numbered(sql).encode(), []))
        return self._prepared[key]

    def _literal(self, value: Any) -> tuple[bytes, str]:
        """Returns a value as SQL, and its type."""
        if isinstance(value, IdPlaceholder):
            return f"({value.ids})[{int(value)}]".encode(), "bigint"
        if isinstance(value, bool):
            return str(value).encode(), "boolean"
        if isinstance(value, int):
            return b"%d" % value, "bigint"
        if isinstance(value, float):
            return f"'{value!r}'".encode(), "float8"
        if value is None:
            return b"NULL", "unknown"
        if isinstance(value, str):
            return bytes(self._quote(str(value))), "unknown"
        return bytes(self._quote(value)), "bytea"


def _listed(items: Sequence[bytes]) -> bytes:
    return b"(%s)" % b",".join(items) if items else b""


def _inlined(sql: str, typed: Sequence[tuple[bytes, str]]) -> bytes:
    *pieces, end = sql.encode().split(b"?")
    cast = [v if kind == "unknown" else b"(%s)::%s" % (v, kind.encode()) for v, kind in typed]
    return b"".join(piece + value for piece, value in zip(pieces, cast, strict=True)) + end


@lru_cache(maxsize=500)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def array(values: Sequence[Any], kind: str) -> str:
    """Formats an array literal through JSON, which is nearly the same and much faster."""
    if kind == "bytea":
        return "{" + ",".join(["NULL" if v is None else f'"\\\\x{v.hex()}"' for v in values]) + "}"
    text = msgspec.json.encode(values, enc_hook=int).decode()[1:-1]
    if "\\" in text:
        text = ",".join(["NULL" if v is None else _quoted(v) for v in values])
    return f"{{{text}}}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\0", "\ufffd") + '"'
