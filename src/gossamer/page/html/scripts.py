"""What a page's script elements say, without running them."""

import re
from functools import lru_cache
from typing import NamedTuple

from gossamer.page.html.element import Element
from gossamer.web.urls.keys import hash64

_CODE_TYPE = re.compile(r"\Z|module|[\w/-]*(?:java|ecma)script", re.I)
_VERSION = re.compile(r"\b[a-z_]*+\d\w*+", re.A)
_CALL = re.compile(r"\b[a-z_]++(?=\()", re.A)
_CODE_READ = 2000
_LARGEST_SHELL, _MOST_LETTERS_IN_SHELL = 12_000, 200  # bytes of markup, and of text


class Scripts(NamedTuple):
    """The scripts of one page."""

    identity: int  # equal for pages that run the same code, even on other data
    is_shell: bool  # the page has next to no text of its own


def names_of(elements: list[Element]) -> set[str]:
    """A name for each script element that holds code, and not data."""
    return {
        _name_of(script.attributes.get("src", "")[:_CODE_READ], script.text[:_CODE_READ])
        for script in elements
        if _CODE_TYPE.match(script.attributes.get("type", "").strip())
    }


def identity_of(names: set[str]) -> int:
    return hash64(" ".join(sorted(filter(None, names))).encode()) & 0xFFFF_FFFF


def is_shell(markup_size: int, blocks: list[bytes], title: str) -> bool:
    if markup_size > _LARGEST_SHELL:
        return False
    # A shell's notice that it needs JavaScript has that word in any language.
    text = b"".join(block for block in blocks if b"javascript" not in block.lower())
    letters = len(text.replace(b" ", b"")) - len(title.replace(" ", "").encode())
    return letters < _MOST_LETTERS_IN_SHELL


@lru_cache(512)
def _name_of(source: str, code: str) -> str:
    """A file's name without its version, or the functions that inline code calls."""
    if not source:
        return ",".join(sorted(set(_CALL.findall(code.lower()))))
    name = source.lower().partition("#")[0].partition("?")[0].rpartition("/")[2]
    return _VERSION.sub("", name.strip())
