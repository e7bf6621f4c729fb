"""The images, styles, scripts and fonts that a page or a style sheet needs."""

import re
from collections.abc import Iterator

from gossamer.web.html.css import urls_in

SRCSET_CANDIDATE = re.compile(r"[\s,]*(\S+?)(?:,+(?=\s|$)|\s[^,]*|$)")
_MODULE_IMPORT = re.compile(r"""\b(?:import|from)\s*\(?\s*["'](\.{0,2}/[^"'\s]{1,500}\.m?js)["']""")
_SOURCES = (
    ("img[src], script[src], input[type=image i][src], embed[src], track[src]", "src"),
    ("img[data-src]", "data-src"),
    ("video[poster]", "poster"),
    ("object[data]", "data"),
    ("[background]", "background"),
    ("svg image[href], svg use[href]", "href"),
    (r"svg image[xlink\:href], svg use[xlink\:href]", "xlink:href"),
    (
        "link[rel~=stylesheet i], link[rel*=icon i], link[rel*=preload i], link[rel~=manifest i]",
        "href",
    ),
)


def assets_of_html(body: bytes, charset: str | None) -> Iterator[str]:
    from gossamer.web.html.dom import parse_html

    document = parse_html(body, charset)
    for selector, attribute in _SOURCES:
        for element in document.select(selector):
            if href := element.attr(attribute):
                yield href
    for attribute in ("srcset", "data-srcset", "imagesrcset"):
        for element in document.select(f"[{attribute}]"):
            yield from SRCSET_CANDIDATE.findall(element.attr(attribute) or "")
    for element in document.select("style, [style*='url' i], [style*='image-set' i]"):
        yield from assets_of_css(
            element.text if element.tag == "style" else element.attr("style") or ""
        )


def assets_of_css(css: str) -> Iterator[str]:
    return (url.href for url in urls_in(css))


def assets_of_script(source: str) -> list[str]:
    return _MODULE_IMPORT.findall(source)
