"""Crawled text, made harmless for a terminal."""

import re
from typing import Any

import msgspec

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Leaves line ends and tabs, and spells out every other control character."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def json_text(value: Any) -> str:
    text = msgspec.json.encode(value, enc_hook=str).decode()
    return _RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
