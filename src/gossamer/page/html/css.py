"""Finds and replaces the URLs in CSS."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_BARE = r"""(?:[^\s"'()\\]++|\\[0-9a-f]{1,6}\s?|\\.)++"""
# Comments, namespaces and other strings match too, so that nothing in them passes for a URL.
_TOKEN = re.compile(
    r"""(?=[-u@ims/\\"'])(?:"""
    rf"(?:url\(\s*+|@import\s*+)(?P<quoted>{_STRING})|url\(\s*+(?P<bare>{_BARE})"
    rf"|(?P<string>{_STRING})|(?P<set>image-set\()"
    r"|(?<![\w-])(?P<cors>(?:-webkit-)?mask|shape-outside|--)[\w-]*+\s*+:"
    r"|/\*.*?(?:\*/|\Z)|@namespace[^;]*+|\\.)",
    re.I | re.S,
)
_END_OF_DECLARATION = re.compile("[;{}]")
_ESCAPE = re.compile(r"\\(?:([0-9a-f]{1,6})\s?|\n|(.))", re.I)


class CssUrl(NamedTuple):
    """A URL in CSS, and where it stands, with its quotes."""

    href: str
    start: int
    end: int
    may_need_cors: bool  # it is a mask or a shape, or a custom property that may become one


def urls_in(css: str) -> Iterator[CssUrl]:
    at, in_image_set, may_need_cors = 0, False, False
    for token in _TOKEN.finditer(css):
        if (in_image_set or may_need_cors) and _END_OF_DECLARATION.search(css, at, token.start()):
            in_image_set = may_need_cors = False
        kind = token.lastgroup
        if kind == "set":
            in_image_set = True
        elif kind == "cors":
            may_need_cors = True
        elif kind and (
            kind != "string" or (in_image_set and _begins_option(css[at : token.start()]))
        ):
            text = token[kind]
            if href := _unescaped(text if kind == "bare" else text[1:].removesuffix(text[0])):
                yield CssUrl(href, *token.span(kind), may_need_cors)
        at = token.end()


def _begins_option(before: str) -> bool:
    """Any other string in an image set is a media type."""
    return before.rstrip()[-1:] in ("", ",")


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(_character, text) if "\\" in text else text


def _character(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"


def with_urls(css: str, replace: Callable[[CssUrl], str], *, in_xml: bool = False) -> str:
    """The new URLs are escaped so that they end neither their string nor a style element."""
    special = r'["\\<\n\r\f&]' if in_xml else r'["\\<\n\r\f]'
    pieces, at = [], 0
    for url in urls_in(css):
        if (href := replace(url)) != url.href:
            escaped = re.sub(special, lambda match: f"\\{ord(match[0]):x} ", href)
            pieces += [css[at : url.start], f'"{escaped}"']
            at = url.end
    return "".join(pieces) + css[at:]
