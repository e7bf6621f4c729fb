"""HTML as a browser builds it.

The scanner leaves these pages to it:
- those in UTF-16 or the ISO-2022 family, or with a "<" or NUL in a tag's name or an unquoted value;
- those with frameset, frame, plaintext, selectedcontent, mglyph or malignmark;
- an anchor with eight unclosed elements, or with a table, select or anchor in its first 100 bytes;
- SVG or MathML whose HTML is misnested or has a table, select, object or template, or in which a
  link, script or title follows a stray end tag;
- a table with an unclosed anchor between cells, or a meta or base there that would pass another;
- over 255 nested tracked elements, or over 512 embeds and link elements to documents;
- if details are wanted: a form in a form or template, a repeated html or body tag, a table part
  directly in a template, or markup in an SVG script or style.
"""

from collections.abc import Iterator
from itertools import groupby

import turbohtml

from gossamer.page.html.details import ATTRIBUTE_PREFIXES, TAGS
from gossamer.page.html.element import Element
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


def label_of(element: turbohtml.Element) -> str:
    """What stands for the text of an icon."""
    return element.attr("alt") or element.attr("aria-label") or element.attr("title") or ""


def labels_in(anchor: list[turbohtml.Element]) -> Iterator[str]:
    """The labels of an anchor's elements, and of the tags that began inside them."""
    for element in anchor:
        inside = element.select("[alt], [aria-label], [title]") if element.tag == "a" else []
        yield label_of(element)
        yield from (label_of(each) for each in inside if _position(each) > _position(element))


def recorded_elements(document: turbohtml.Document) -> Iterator[tuple[turbohtml.Element, Element]]:
    """The elements that details.py reads, each with its record, in the order of the source."""
    wanted = (
        element
        for element in document.select(":not(head)")
        if element.tag in TAGS or any(name.startswith(ATTRIBUTE_PREFIXES) for name in element.attrs)
    )
    last = None
    for element in sorted(wanted, key=_position):
        if element.position and element.position == last:
            continue  # a copy that the tree builder made of a misnested element
        tag, last = element.tag.lower(), element.position
        if tag != "title" or element.namespace == turbohtml.Namespace.HTML:
            attributes = {name.lower(): element.attr(name) or "" for name in element.attrs}
            text = element.text if tag in ("title", "script", "style") else ""
            yield element, Element(tag, attributes, text)


def referring_elements(document: turbohtml.Document) -> Iterator[tuple[str, dict[str, str]]]:
    """The name and attributes of each element, other than an anchor, that may lead to a page."""
    elements = document.select("link[rel][href], embed[src], object[data], iframe[srcdoc]")
    for element in sorted(elements, key=_position):
        values = {name: element.attr(name) for name in _ATTRIBUTES}
        yield element.tag, {name: value for name, value in values.items() if value is not None}
