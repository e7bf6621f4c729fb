"""Finds the encoding that the DOM parser would choose for a page, without building its tree.

Names are those of the Encoding Standard, in lower case. A crawl of UTF-8 pages never has to
import the parser.
"""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable
from functools import lru_cache

_PRESCAN_BYTES = 1024
_LONGEST_LABEL = 100
_MARKS = {BOM_UTF8: "utf-8", BOM_UTF16_LE: "utf-16le", BOM_UTF16_BE: "utf-16be"}
# A page whose meta tag could be read as ASCII is in none of these.
_INSTEAD_OF_DECLARED = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
_IN_CONTENT = re.compile(
    r"""charset[\t\n\f\r ]*+=[\t\n\f\r ]*+(?:"([^"]*)"|'([^']*)'|([^\t\n\f\r ;]*))""", re.I | re.A
)


def given_encoding(body: bytes, charset: str | None) -> str | None:
    """That of a byte order mark, or else of the Content-Type."""
    return _MARKS.get(body[:3]) or _MARKS.get(body[:2]) or _encoding_named(charset or "")


def declared_encoding(metas: Iterable[tuple[str, str]]) -> str | None:
    """Takes the attributes charset and content of each meta tag. The first known label counts."""
    for charset, content in metas:
        encoding = _encoding_named(charset)
        if not encoding and (match := _IN_CONTENT.search(content)):
            encoding = _encoding_named(match[1] or match[2] or match[3] or "")
        if encoding:
            return _INSTEAD_OF_DECLARED.get(encoding, encoding)
    return None


def detected_encoding(body: bytes, is_utf8: Callable[[bytes], bool]) -> str:
    """For a page that names none. The detector is slow, so plain cases are settled first."""
    if b"charset" not in body[:_PRESCAN_BYTES].lower() and b"\x1b" not in body:
        if body.isascii():
            return "windows-1252"
        if is_utf8(body):
            return "utf-8"
    from turbohtml.detect import detect

    return (detect(body).encoding or "windows-1252").lower()


def as_utf8(body: bytes, encoding: str) -> bytes:
    """Invalid bytes become U+FFFD."""
    if encoding == "utf-8":
        return body.decode(errors="replace").encode()
    import turbohtml.detect  # noqa: F401  (it registers the codecs of the Encoding Standard)

    return body.decode(f"whatwg-{encoding}").encode()


def _encoding_named(label: str) -> str | None:
    label = label.strip("\t\n\f\r ")
    if label.lower() == "utf-8":
        return "utf-8"
    return _look_up(label) if 0 < len(label) <= _LONGEST_LABEL else None


@lru_cache(maxsize=256)
def _look_up(label: str) -> str | None:
    import turbohtml

    try:
        return (turbohtml.parse(b"", encoding=label).encoding or "").lower()
    except (LookupError, ValueError):
        return None
