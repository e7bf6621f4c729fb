"""What the source of a page says about its scripts, without running them."""

import re
from functools import lru_cache
from typing import NamedTuple

from gossamer.web.urls.keys import hash64

_SCRIPT = re.compile(rb"<script(?=[\s>/])([^>]{0,4000})")
_SOURCE = re.compile(rb"""\ssrc\s*=\s*["']?([^"'\s?#]*)""")
_DATA_TYPE = re.compile(rb"""\stype\s*=\s*["']?+(?!module|[\w/-]*(?:java|ecma)script|["'])""")
_HANDLER = re.compile(rb"\son(?:load|pageshow)\s*=")
_VERSION = re.compile(rb"[\w]*\d[\w]*")
_CALL = re.compile(rb"\b[a-z_]++(?=\()")
_NOT_TEXT = re.compile(rb"<(style|title|noscript|svg)\b.*?(?:</\1|\Z)|<[^>]*+>?|\s+", re.S)
_CODE_READ = 2000
_LARGEST_SHELL, _MOST_WORDS_IN_SHELL = 12_000, 200  # bytes of markup, and of text


class Scripts(NamedTuple):
    """The scripts of one page."""

    identity: int  # equal for pages that run the same code, even on other data
    is_shell: bool  # the page has next to no text of its own


def scripts_of(body: bytes) -> Scripts | None:
    """Returns None for a page that runs no script."""
    body, names, markup, position = body.lower(), set(), [], 0
    while (start := body.find(b"<script", position)) >= 0:
        tag = _SCRIPT.match(body, start)
        markup.append((position, start))
        if tag is None:
            position = start + 1
            continue
        position = end if (end := body.find(b"</script", tag.end())) >= 0 else len(body)
        names.add(_name_of(tag[1], body[tag.end() : min(position, tag.end() + _CODE_READ)]))
    markup.append((position, len(body)))
    names.discard(None)
    if sum(end - start for start, end in markup) > _LARGEST_SHELL:
        is_shell = False
    else:
        rest = b"".join([body[start:end] for start, end in markup])
        if not (names or _HANDLER.search(rest)):
            return None
        is_shell = len(_NOT_TEXT.sub(b"", rest)) < _MOST_WORDS_IN_SHELL
        names.add(b"")
    if not names:
        return None
    return Scripts(hash64(b" ".join(sorted(filter(None, names)))) & 0xFFFF_FFFF, is_shell)


@lru_cache(512)
def _name_of(attributes: bytes, code: bytes) -> bytes | None:
    """A file's name without its version, or the functions that inline code calls. None for data."""
    if _DATA_TYPE.search(attributes):
        return None
    if source := _SOURCE.search(attributes):
        return _VERSION.sub(b"", source[1].rpartition(b"/")[2])
    return b",".join(sorted(set(_CALL.findall(code))))
