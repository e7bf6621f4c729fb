"""XML as servers send it: often damaged, and not always in the encoding that it declares.

An XML parser stops at the first error, and one that recovers drops text after it. These patterns
find each piece of markup by itself, so damage stays where it is. Nothing external is ever read.
"""

import re
from html import unescape
from html.entities import html5

from gossamer.web.text import decode, encoding_of, narrowed

# No piece may contain the start of another of its kind, so unclosed ones take linear time.
CDATA = r"<!\[CDATA\[(?P<cdata>(?:[^<\]]++|<(?!!\[CDATA\[)|\](?!\]>))*+)\]\]>"
COMMENT = r"<!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->"
INSTRUCTION = r"<\?(?:[^<?]++|\?(?!>))*+\?>"
ATTRIBUTES = r"""(?:[^<>=/]++|=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']*+)|/(?!>))*+"""
TAG = (
    r"<(?P<end>/)?(?:(?P<prefix>[A-Za-z_][\w.-]*+):)?(?P<name>[A-Za-z_][\w.-]*+)"
    rf"(?P<attributes>{ATTRIBUTES})(?P<empty>/)?>"
)
MARKUP = re.compile(f"{TAG}|{CDATA}|{COMMENT}|{INSTRUCTION}", re.A)
PROLOG_BYTES = 1 << 16  # the root element is looked for in these

_ATTRIBUTE = re.compile(r"""([^\s=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""", re.A)
_REFERENCE = re.compile(r"&(#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[A-Za-z_][\w.-]{0,40});", re.A)
_DOCTYPE_WITH_SUBSET = re.compile(r"<!DOCTYPE[^<>\[]*+\[(.*?)\]\s*+>", re.S)
_ENTITY = re.compile(r"""<!ENTITY\s++([\w.-]++)\s++(?:"([^"]{0,1000})"|'([^']{0,1000})')?""")
_MOST_EXPANSIONS = 10_000
_DECLARED_ENCODING = re.compile(rb"""<\?xml\s[^<>]*?encoding\s*=\s*["']\s*([\w.:-]+)""", re.I)
_UNICODE_LABEL = re.compile(r"utf|ucs|unicode|(?:us-)?ascii", re.I)


def text_and_encoding(body: bytes, charset: str | None = None) -> tuple[str, str]:
    body = narrowed(body)
    encoding = encoding_of_xml(body, charset)
    return decode(body, encoding), encoding


def encoding_of_xml(body: bytes, charset: str | None) -> str:
    """The encoding of a narrowed body. Generators declare UTF-8 or UTF-16 whatever they write."""
    match = _DECLARED_ENCODING.search(body, 0, 4096)
    declared = match[1].decode() if match and not _UNICODE_LABEL.match(match[1].decode()) else None
    if charset and charset.lower() != "utf-8" and _UNICODE_LABEL.match(charset):
        charset = None
    if body.isascii():
        return encoding_of(b"", charset or declared or "utf-8", "utf-8")
    # A document may be cut off within a character.
    return encoding_of(body[: body.rfind(b">") + 1] or body, charset, declared)


def without_doctype_subset(text: str) -> str:
    """Expands the short entities that a document defines, one level deep, and drops the others."""
    start = text.find("<!DOCTYPE", 0, PROLOG_BYTES)
    if start < 0 or not (doctype := _DOCTYPE_WITH_SUBSET.match(text, start, PROLOG_BYTES)):
        return text
    values = {name: double or single for name, double, single in _ENTITY.findall(doctype[1])}
    rest = text[doctype.end() :]
    if values:
        defined = re.compile(f"&({'|'.join(map(re.escape, list(values)[:200]))});")
        rest = defined.sub(lambda match: values[match[1]], rest, _MOST_EXPANSIONS)
    return text[:start] + rest


def unescaped(text: str) -> str:
    """Replaces XML's and HTML's references. Any other "&" is kept, as in "?a=1&copy=2"."""
    return _REFERENCE.sub(_character, text) if "&" in text else text


def _character(reference: re.Match[str]) -> str:
    if reference[1].startswith("#"):
        return unescape(reference[0])
    return html5.get(f"{reference[1]};", reference[0])


def attributes_of(tag: re.Match[str]) -> dict[str, str]:
    return {
        name.lower(): unescaped(double or single or bare)
        for name, double, single, bare in _ATTRIBUTE.findall(tag["attributes"])
    }
