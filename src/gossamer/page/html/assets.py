"""The images, styles, scripts and fonts that a page or a style sheet needs."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gossamer.page.html.css import urls_in
from gossamer.page.html.parse import SRCDOC_NESTING, rebased, within_tag_limit

if TYPE_CHECKING:
    from turbohtml import Document, Element

SRCSET_CANDIDATE = re.compile(r"[\s,]*(\S+?)(?:,+(?=\s|$)|\s[^,]*|$)")
_MODULE_IMPORT = re.compile(r"""\b(?:import|from)\s*\(?\s*["'](\.{0,2}/[^"'\s]{1,500}\.m?js)["']""")
_SOURCES = (
    ("img[src], script[src], input[type=image i][src], embed[src], track[src]", "src"),
    ("img[data-src]", "data-src"),
    ("video[poster]", "poster"),
    ("object[data]", "data"),
    (":is(body, table, thead, tbody, tfoot, tr, td, th)[background]", "background"),
    ("svg image[href], svg use[href]", "href"),
    (r"svg image[xlink\:href], svg use[xlink\:href]", "xlink:href"),
    (
        "link[rel~=stylesheet i], link[rel*=icon i], link[rel*=preload i], link[rel~=manifest i]",
        "href",
    ),
)


def assets_of_html(body: bytes, charset: str | None) -> Iterator[str]:
    from gossamer.page.html.dom import parse_html

    return (href for _, href in asset_uses(parse_html(body, charset)))


def asset_uses(document: "Document", depth: int = 0) -> Iterator[tuple["Element", str]]:
    """Each asset's href, with the element that names it."""
    for selector, attribute in _SOURCES:
        for element in document.select(selector):
            if href := element.attr(attribute):
                yield element, href
    for attribute in ("srcset", "data-srcset", "imagesrcset"):
        for element in document.select(f"[{attribute}]"):
            for href in SRCSET_CANDIDATE.findall(element.attr(attribute) or ""):
                yield element, href
    for element in document.select("style, [style*='url' i], [style*='image-set' i]"):
        css = element.text if element.tag == "style" else element.attr("style") or ""
        for href in assets_of_css(css):
            yield element, href
    for frame in document.select("iframe[srcdoc]") if depth < SRCDOC_NESTING else ():
        yield from ((frame, href) for href in _assets_of_frame(frame, depth + 1))


def _assets_of_frame(frame: "Element", depth: int) -> Iterator[str]:
    from gossamer.page.html.dom import parse_html

    document = parse_html(within_tag_limit((frame.attr("srcdoc") or "").encode()), "utf-8")
    base = document.select_one("base[href]")
    for _, href in asset_uses(document, depth):
        yield href if base is None else rebased(href, base.attr("href") or "")


def assets_of_css(css: str) -> Iterator[str]:
    return (url.href for url in urls_in(css))


def assets_of_script(source: str) -> list[str]:
    return _MODULE_IMPORT.findall(source)
