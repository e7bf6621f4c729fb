"""Reads JSON-LD as sites write it, which is often not valid JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_MOST_FAILURES = 100  # in one script, as each can cost a pass over the rest of it
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
# A quote ends a string only if JSON can go on after it. Any other was meant as text.
_GOES_ON = r"""\s*+(?:[:}\]]|/[/*]|\Z|,\s*+(?:["'{}\[\],/\d-]|true|false|null|\Z))"""
_STRING_OR_COMMENT = re.compile(
    rf"""(?P<quote>["'])(?P<text>(?:[^"'\\]++|\\.?|(?!(?P=quote){_GOES_ON})["'])*+)["']?"""
    r"|//[^\n{]*+|/\*.*?(?:\*/|\Z)",
    re.S,
)
_ESCAPE_OR_QUOTE = re.compile(r"""\\(?:["\\/bfnrt']|u[0-9a-fA-F]{4})?|\"""")
_ESCAPED = {'"': '\\"', "\\": "\\\\", "\\'": "'"}
_STRING_OR_SPARE_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+")|,(?=\s*+[,}\]])', re.S)


class Value(NamedTuple):
    """A JSON value of a script."""

    data: Any
    is_salvaged: bool  # it follows an error, so it may be only a part of a broken object


def values_in(script: str) -> Iterator[Value]:
    """The script's value or, if that is broken, each object in it that is whole."""
    try:
        yield Value(_DECODER.decode(script), is_salvaged=False)
    except (ValueError, RecursionError):
        yield from _whole_objects(_repaired(script))


def _repaired(script: str) -> str:
    without_comments = _STRING_OR_COMMENT.sub(_valid_string, script)
    return _STRING_OR_SPARE_COMMA.sub(lambda match: match[1] or "", without_comments)


def _valid_string(match: re.Match[str]) -> str:
    if not match["quote"]:
        return ""
    return '"' + _ESCAPE_OR_QUOTE.sub(lambda m: _ESCAPED.get(m[0], m[0]), match["text"]) + '"'


def _whole_objects(text: str) -> Iterator[Value]:
    """Skips whatever lies between objects, such as CDATA marks and semicolons."""
    at = failures = 0
    while (at := text.find("{", at)) >= 0 and failures < _MOST_FAILURES:
        try:
            data, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError):
            at, failures = at + 1, failures + 1
        else:
            yield Value(data, is_salvaged=failures > 0)
