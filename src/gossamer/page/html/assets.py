"""The images, styles, scripts and fonts that an element, a style sheet or a script needs."""

import re
from collections.abc import Iterator

from gossamer.page.html.css import urls_in
from gossamer.page.html.element import Element

SRCSET_CANDIDATE = re.compile(r"[\s,]*(\S+?)(?:,+(?=\s|$)|\s[^,]*|$)")
_MODULE_IMPORT = re.compile(r"""\b(?:import|from)\s*\(?\s*["'](\.{0,2}/[^"'\s]{1,500}\.m?js)["']""")
_SOURCES = {
    "img": ("src", "data-src"),
    "video": ("poster",),
    "object": ("data",),
    **dict.fromkeys(("script", "embed", "track"), ("src",)),
    **dict.fromkeys(("image", "use"), ("href", "xlink:href")),
    **dict.fromkeys(
        ("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th"), ("background",)
    ),
}
_ASSET_REL = re.compile(r"icon|preload|(?<!\S)(?:stylesheet|manifest)(?!\S)", re.I)


def assets_of_element(element: Element) -> Iterator[str]:
    tag, attributes, _ = element
    names = _SOURCES.get(tag, ())
    if tag == "link" and _ASSET_REL.search(attributes.get("rel", "")):
        names = ("href",)
    elif tag == "input" and element.words("type") == ["image"]:
        names = ("src",)
    yield from filter(None, map(attributes.get, names))
    for name in ("srcset", "data-srcset", "imagesrcset"):
        if name in attributes:
            yield from SRCSET_CANDIDATE.findall(attributes[name])
    if (css := element.css.lower()) and ("url(" in css or "@import" in css or "image-set(" in css):
        yield from assets_of_css(element.css)


def assets_of_css(css: str) -> Iterator[str]:
    return (url.href for url in urls_in(css))


def assets_of_script(source: str) -> list[str]:
    return _MODULE_IMPORT.findall(source)
