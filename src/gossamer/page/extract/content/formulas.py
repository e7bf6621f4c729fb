"""Rewrites each formula as one `math` element that holds TeX between dollar signs."""

import re
from itertools import chain

from turbohtml import Element, Node, Text

from gossamer.page.extract.content.measures import PRICE

_IN_TEXT = re.compile(
    r"\\\((.{1,2000}?)\\\)|\\\[(.{1,2000}?)\\\]|(?<!\$)\$\$([^$]{1,2000})\$\$(?!\$)", re.S
)
_WITH_DELIMITERS = r".//*[text()[contains(., '\(') or contains(., '\[') or contains(., '$$')]]"
_LITERAL = "pre, code, kbd, samp, tt, script, style, textarea, math"
_STYLE = re.compile(r"\{\\(?:display|text)style\s*(.*)\}", re.S)
_FORMS = {
    "mfrac": r"\frac{{{}}}{{{}}}",
    "msup": "{}^{{{}}}",
    "msub": "{}_{{{}}}",
    "msubsup": "{}_{{{}}}^{{{}}}",
    "mover": "{}^{{{}}}",
    "munder": "{}_{{{}}}",
    "munderover": "{}_{{{}}}^{{{}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
}
_EXPONENT = re.compile(r"[-−–+(]|\d|[ikmnx](?![a-z])")  # unlike the ending of 2nd or 2e
_DEEPEST = 50


def rewrite_formulas(body: Element) -> None:
    for element in body.select(
        "math:not(math *), script[type^='math/tex'], img.math[alt], .math > img[alt], sup"
    ):
        if element.tag == "sup":
            _set_apart(element)
        elif element.tag == "math":
            annotation = element.select_one("annotation[encoding*=tex i]")
            tex = annotation.text if annotation else element.attr("alttext") or _tex_of(element, 0)
            _with_its_picture(element).replace_with(_math(tex, element.attr("display") == "block"))
        elif element.tag == "img":
            element.replace_with(_math(element.attr("alt") or "", False))
        else:
            element.replace_with(_math(element.text, "display" in (element.attr("type") or "")))
    text = body.text
    # A search for one character is far quicker, and most pages have neither.
    if ("\\" in text and ("\\(" in text or "\\[" in text)) or ("$" in text and "$$" in text):
        holders = body.xpath(_WITH_DELIMITERS)
        for holder in holders if isinstance(holders, list) else ():
            if isinstance(holder, Element) and not holder.closest(_LITERAL):
                _mark_in_text(holder)


def _set_apart(raised: Element) -> None:
    """Without a mark, 10<sup>3</sup> would read as 103, and $19<sup>99</sup> as $1999."""
    before = raised.previous_sibling
    if before is None or not (number := before.text[-20:])[-1:].isdigit():
        return
    if _EXPONENT.match(text := raised.text):
        is_cents = len(text) == 2 and text.isdigit() and PRICE.search(number.split()[-1])
        raised.insert_before(Text("." if is_cents else "^"))


def _math(tex: str, is_block: bool) -> Element:
    tex = " ".join(tex.split())
    if styled := _STYLE.fullmatch(tex):
        tex = styled[1].strip()
    dollars = "$$" if is_block else "$"
    return Element("math", None, [Text(f"{dollars}{tex}{dollars}" if tex else "")])


def _with_its_picture(math: Element) -> Element:
    """A formula often comes twice: hidden for screen readers, and drawn for the eye."""
    own = math
    while isinstance(parent := own.parent, Element) and parent.tag not in ("p", "td", "li", "body"):
        if any(map(_is_read_aloud, chain(own.previous_siblings, own.next_siblings))):
            break
        if any(isinstance(node, Element) and node != own for node in parent):
            return parent
        if parent.tag != "span" and not parent.attr("style") and "-" not in parent.tag:
            break
        own = parent
    return own


def _is_read_aloud(node: Node) -> bool:
    if isinstance(node, Element):
        return node.attr("aria-hidden") != "true"
    return isinstance(node, Text) and bool(node.data.strip())


def _tex_of(element: Element, depth: int) -> str:
    children = element.select(":scope > :not(annotation, annotation-xml)")
    if not children or depth > _DEEPEST:
        return element.text.strip()
    parts = [_tex_of(child, depth + 1) for child in children]
    form = _FORMS.get(element.tag, "")
    if form and len(parts) == (3 if element.tag in ("msubsup", "munderover") else 2):
        return form.format(*parts)
    if element.tag == "msqrt":
        return rf"\sqrt{{{''.join(parts)}}}"
    return {"mtable": r" \\ ", "mtr": " & "}.get(element.tag, "").join(parts)


def _mark_in_text(holder: Element) -> None:
    for node in [node for node in holder if isinstance(node, Text)]:
        pieces: list[Text | Element] = []
        text, end = node.data, 0
        for match in _IN_TEXT.finditer(text):
            pieces += (
                Text(text[end : match.start()]),
                _math(match[match.lastindex or 1], not match[1]),
            )
            end = match.end()
        if pieces:
            node.replace_with(*pieces, Text(text[end:]))
