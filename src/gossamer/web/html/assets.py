"""The images, styles, scripts and fonts that a page or a style sheet needs."""

import re
from collections.abc import Iterator

_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_CSS_URL = re.compile(
    r"""(?:url\(\s*|@import\s*)(?:"([^"\n]{1,8192})"|'([^'\n]{1,8192})')|url\(\s*([^\s"'()]+)""",
    re.I,
)
_SRCSET_CANDIDATE = re.compile(r"[\s,]*(\S+?)(?:,+(?=\s|$)|\s[^,]*|$)")
_MODULE_IMPORT = re.compile(r"""\b(?:import|from)\s*\(?\s*["'](\.{0,2}/[^"'\s]{1,500}\.m?js)["']""")
_SOURCES = (
    ("img[src], script[src], input[type=image i][src], embed[src], track[src]", "src"),
    ("img[data-src]", "data-src"),
    ("video[poster]", "poster"),
    ("object[data]", "data"),
    ("[background]", "background"),
    ("svg image[href], svg use[href]", "href"),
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
            yield from _SRCSET_CANDIDATE.findall(element.attr(attribute) or "")
    for element in document.select("style, [style*='url' i]"):
        yield from assets_of_css(
            element.text if element.tag == "style" else element.attr("style") or ""
        )


def assets_of_css(css: str) -> Iterator[str]:
    for match in _CSS_URL.finditer(_CSS_COMMENT.sub("", css)):
        yield match[1] or match[2] or match[3]


def assets_of_script(source: str) -> list[str]:
    return _MODULE_IMPORT.findall(source)
