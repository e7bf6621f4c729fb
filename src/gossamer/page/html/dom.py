"""HTML as a browser builds it."""

from collections.abc import Iterator
from itertools import groupby

import turbohtml

from gossamer.web.text import encoding_named

ANCHORS = r"a[href], svg a[xlink\:href], area[href], frame[src], iframe[src]"
_ATTRIBUTES = ("href", "src", "data", "srcdoc", "rel", "type", "media", "hreflang")


def parse_html(body: bytes, charset: str | None, *, positions: bool = False) -> turbohtml.Document:
    return turbohtml.parse(
        body,
        encoding=encoding_named(charset),
        detect_encoding=True,
        positions=positions,
        allow_declarative_shadow_roots=False,
    )


def _position(element: turbohtml.Element) -> tuple[int, int]:
    return element.position or (0, 0)


def anchors(document: turbohtml.Document) -> list[list[turbohtml.Element]]:
    """The elements of each tag that ANCHORS selects, in the order of the source.

    One tag gives several elements if it is misnested, as the tree builder then reopens it.
    """
    elements = sorted(document.select(ANCHORS), key=_position)
    return [list(copies) for _, copies in groupby(elements, _position)]


def href_of(anchor: turbohtml.Element) -> str:
    """The target of an element that ANCHORS selects."""
    href = anchor.attr("src" if "frame" in anchor.tag else "href")
    return (anchor.attr("xlink:href") or "") if href is None else href


def referring_elements(document: turbohtml.Document) -> Iterator[tuple[str, dict[str, str]]]:
    """The name and attributes of each element, other than an anchor, that may lead to a page."""
    elements = document.select("link[rel][href], embed[src], object[data], iframe[srcdoc]")
    for element in sorted(elements, key=_position):
        values = {name: element.attr(name) for name in _ATTRIBUTES}
        yield element.tag, {name: value for name, value in values.items() if value is not None}
