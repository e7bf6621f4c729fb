"""XML as servers send it: often damaged, and not always in the encoding that it declares.

An XML parser stops at the first error, and one that recovers drops text after it. These patterns
find each piece of markup by itself, so damage stays where it is. Nothing external is ever read.
"""

import codecs
import re
from html import unescape
from html.entities import html5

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
_WIDE_STARTS = {
    "utf-32-le": rb"\xff\xfe\0\0|[^\0]\0\0\0[^\0]\0\0\0",
    "utf-32-be": rb"\0\0\xfe\xff|\0\0\0[^\0]\0\0\0[^\0]",
    "utf-16-le": rb"\xff\xfe[^\0]\0|[^\0]\0[^\0]\0",
    "utf-16-be": rb"\xfe\xff\0[^\0]|\0[^\0]\0[^\0]",
}
_WIDE_START = re.compile(
    rb"(?:\xef\xbb\xbf|[\s!-~]*+(?=\xff\xfe|\xfe\xff))?(?:%b)"
    % b"|".join(b"(%b)" % start for start in _WIDE_STARTS.values())
)
_WIDE_LABEL = re.compile(r"utf-?(?:16|32)|ucs|unicode", re.I)


def narrowed(body: bytes) -> bytes:
    """A body in UTF-16 or UTF-32 as UTF-8 with a byte order mark, and any other body as it is."""
    if not (match := _WIDE_START.match(body, 0, 1024)) or not match.lastindex:
        return body
    text = body[match.start(match.lastindex) :].decode(
        list(_WIDE_STARTS)[match.lastindex - 1], "replace"
    )
    return text.removeprefix("\ufeff").encode("utf-8-sig")


def encoding_of(body: bytes, charset: str | None = None) -> str | None:
    """The encoding of a narrowed body, or None if it is not UTF-8 and has no other label."""
    if body.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if charset and not _WIDE_LABEL.match(charset):
        return charset
    match = _DECLARED_ENCODING.search(body, 0, 4096)
    declared = match[1].decode() if match else None
    if declared and _WIDE_LABEL.match(declared):
        declared = None
    if body.isascii():
        return declared or "utf-8"
    try:
        codecs.utf_8_decode(body)  # which allows a body that was cut off within a character
    except UnicodeDecodeError:
        return declared
    return "utf-8"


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
