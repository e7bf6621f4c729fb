"""Rewrites XHTML and SVG as HTML with the same meaning, so that one parser reads all three.

What is not well-formed is left as it is, and the HTML parser then recovers from it.
"""

import re

from gossamer.page.html.summary import within_tag_limit
from gossamer.web import media, xml
from gossamer.web.text import narrowed

_VOID = frozenset(
    "area base basefont br col embed frame hr img input link meta param source track wbr".split()  # noqa: SIM905
)
_PREFIX = re.compile(
    r"""xmlns:([\w.-]++)\s*+=\s*+["']http://www\.w3\.org/(1999/xhtml|2000/svg|1999/xlink)["']"""
)
_CDATA = re.compile(xml.CDATA)
_CDATA_OR_END_OF_CODE = re.compile(rf"{xml.CDATA}|</(?:[\w.-]++:)?(?:script|style)\s*+>", re.I)
_MARKUP = re.compile(
    rf"(?P<code><(?:[\w.-]++:)?(?i:script|style)(?=[\s>]){xml.ATTRIBUTES}>)|{xml.MARKUP.pattern}",
    re.A,
)


def as_html(body: bytes, charset: str | None, mime: str) -> tuple[bytes, str | None]:
    """The body and charset to give to the HTML parser. Other types are returned as they are."""
    if mime not in media.XML_PAGE_TYPES:
        return body, charset
    body = narrowed(body)
    # Latin-1 maps each byte to itself, so the page keeps its encoding, which its URLs depend on.
    text = xml.without_doctype_subset(body.decode("latin-1"))
    html = _rewritten(text).encode("latin-1")
    # Entities that the page defines may have added tags.
    return within_tag_limit(html), xml.encoding_of_xml(body, charset)


def _rewritten(text: str) -> str:
    namespaces = dict(_PREFIX.findall(text))
    xlink = next((name for name, space in namespaces.items() if space == "1999/xlink"), "xlink")
    pieces, at = [], 0
    while match := _MARKUP.search(text, at):
        pieces.append(text[at : match.start()])
        at = match.end()
        if match["code"] and (tag := xml.MARKUP.match(match["code"])):
            code, at = _code_from(text, at)
            pieces.append(f"<{tag['name']}{tag['attributes']}>{code}</{tag['name']}>")
        elif match["cdata"] is not None:
            pieces.append(match["cdata"].replace("&", "&amp;").replace("<", "&lt;"))
        elif match["name"]:
            prefix = match["prefix"]
            name = f"{prefix}:{match['name']}" if prefix and prefix not in namespaces else None
            tag_text = _html_tag(match, name or match["name"])
            pieces.append(tag_text.replace(f"{xlink}:href", "xlink:href"))
    pieces.append(text[at:])
    return "".join(pieces)


def _html_tag(tag: re.Match[str], name: str) -> str:
    if tag["end"]:
        return "" if name in _VOID else "</template>" if name == "iframe" else f"</{name}>"
    start = f"<{name}{tag['attributes']}"
    if name in _VOID:
        return f"{start} />"
    if tag["empty"]:
        return f"{start}></{name}>"
    # In XML an iframe's content is markup. A template keeps its links, and hides its text.
    return f"{start}></iframe><template>" if name == "iframe" else f"{start}>"


def _code_from(text: str, start: int) -> tuple[str, int]:
    """The content of the script or style that begins at `start`, and where its end tag ends."""
    ends = (match for match in _CDATA_OR_END_OF_CODE.finditer(text, start) if match[0][1] == "/")
    stop, after = end.span() if (end := next(ends, None)) else (len(text), len(text))
    return _CDATA.sub(lambda match: match["cdata"].replace("<", "&lt;"), text[start:stop]), after
