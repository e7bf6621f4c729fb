"""The images, styles, scripts and fonts that a page or a style sheet needs."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Document, Element

# Comments, namespaces and other strings match too, so that nothing in them passes for a URL.
_CSS_URL = re.compile(
    r"""(?:url\(\s*+|@import\s*+)(?:"([^"\n]{1,8192})"|'([^'\n]{1,8192})')"""
    r"""|url\(\s*+((?:[^\s"'()\\]++|\\[0-9a-f]{1,6}\s?|\\.)++)"""
    r"""|/\*.*?(?:\*/|\Z)|@namespace[^;]*+|\\."""
    r"""|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?""",
    re.I | re.S,
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-f]{1,6})\s?|(.))", re.I)
_SRCSET_CANDIDATE = re.compile(r"[\s,]*(\S+?)(?:,+(?=\s|$)|\s[^,]*|$)")
_MODULE_IMPORT = re.compile(r"""\b(?:import|from)\s*\(?\s*["'](\.{0,2}/[^"'\s]{1,500}\.m?js)["']""")
_SOURCES = (
    ("img[src], script[src], input[type=image i][src], embed[src], track[src]", "src"),
    ("img[data-src]", "data-src"),
    ("video[poster]", "poster"),
    ("object[data]", "data"),
    (":is(body, table, thead, tbody, tfoot, tr, td, th)[background]", "background"),
    ("svg image[href], svg use[href]", "href"),
    (
        "link[rel~=stylesheet i], link[rel*=icon i], link[rel*=preload i], link[rel~=manifest i]",
        "href",
    ),
)


def assets_of_html(body: bytes, charset: str | None) -> Iterator[str]:
    from gossamer.web.html.dom import parse_html

    return (href for _, href in asset_uses(parse_html(body, charset)))


def asset_uses(document: "Document") -> Iterator[tuple["Element", str]]:
    """Each asset's href, with the element that names it."""
    for selector, attribute in _SOURCES:
        for element in document.select(selector):
            if href := element.attr(attribute):
                yield element, href
    for attribute in ("srcset", "data-srcset", "imagesrcset"):
        for element in document.select(f"[{attribute}]"):
            for href in _SRCSET_CANDIDATE.findall(element.attr(attribute) or ""):
                yield element, href
    for element in document.select("style, [style*='url' i]"):
        css = element.text if element.tag == "style" else element.attr("style") or ""
        for href in assets_of_css(css):
            yield element, href


def assets_of_css(css: str) -> Iterator[str]:
    for match in _CSS_URL.finditer(css):
        if href := match[1] or match[2] or match[3]:
            yield _CSS_ESCAPE.sub(_unescaped, href) if "\\" in href else href


def _unescaped(escape: re.Match[str]) -> str:
    code = int(escape[1], 16) if escape[1] else ord(escape[2])
    return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"


def assets_of_script(source: str) -> list[str]:
    return _MODULE_IMPORT.findall(source)
