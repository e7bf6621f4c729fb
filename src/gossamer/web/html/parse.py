"""What the crawl needs from an HTML page: links, base, meta tags and visible text."""

import re
from typing import NamedTuple

import msgspec

from gossamer.web.html.fingerprint import words_of
from gossamer.web.rules import limits

try:
    from gossamer.web.html._scan import scan
except ImportError:
    SCANNER_COMPILED = False
else:
    SCANNER_COMPILED = True

ANCHOR_BYTES = 100
_UTF8_LABELS = frozenset(("utf-8", "utf8"))
_ASCII_SUPERSET = re.compile(r"iso-8859-\d+|windows-125\d|us-ascii|latin1")
_NOFOLLOW_REL = re.compile("nofollow|ugc|sponsored", re.I)
_DECLARED_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s;"']*)""", re.I)
_REFRESH = re.compile(
    r"""\s*(?=[\d.])(\d*+)[\d.]*+(?:\s*[;,]\s*|\s+)(?:url\s*=\s*)?(["']?)(.+)""", re.I | re.S
)


class ParsedHtml(msgspec.Struct, gc=False):
    """The links, meta tags and visible text of one HTML page."""

    links: dict[str, bytes]  # each href, less its fragment, with the start of its first anchor
    nofollow_hrefs: set[str]  # hrefs marked rel=nofollow, ugc or sponsored
    base: str | None
    metas: list[tuple[str, str]]  # name or http-equiv, in lower case, and content
    text: bytes
    encoding: str


class Refresh(NamedTuple):
    """The target and delay of a Refresh header or meta tag."""

    href: str
    seconds: int


def within_tag_limit(body: bytes) -> bytes:
    """Truncates a page that has too many tags, because a DOM takes about 200 bytes for each."""
    end = len(body)
    while end > limits.TAGS_PER_PAGE and (tags := body.count(b"<", 0, end)) > limits.TAGS_PER_PAGE:
        end = end * limits.TAGS_PER_PAGE // tags * 19 // 20
    return body if end == len(body) else body[: body.rindex(b"<", 0, end + 1)]


def read_page(body: bytes, charset: str | None) -> ParsedHtml:
    return (SCANNER_COMPILED and read_with_scanner(body, charset)) or read_with_dom(body, charset)


def read_with_scanner(body: bytes, charset: str | None) -> ParsedHtml | None:
    """None for a page that the scanner cannot read exactly as the DOM would."""
    if (scanned := scan(body)) is None:
        return None
    links, nofollow_hrefs, base, metas, text, labels = scanned
    for name, content in metas:
        if name == "content-type":
            labels += _DECLARED_CHARSET.findall(content)
    declared = {label.strip().lower() for label in ([charset] if charset else labels)}
    if declared <= _UTF8_LABELS:
        # With no label at all, only bytes past ASCII show that a page is UTF-8.
        encoding_matters = not declared and body.isascii()
    elif body.isascii() and all(map(_ASCII_SUPERSET.fullmatch, declared)):
        encoding_matters = True
    else:
        return None
    if encoding_matters and not "".join(links).isascii():
        return None
    return ParsedHtml(
        links=links,
        nofollow_hrefs=nofollow_hrefs,
        base=base,
        metas=metas,
        text=text,
        encoding="utf-8",
    )


def read_with_dom(body: bytes, charset: str | None) -> ParsedHtml:
    from gossamer.web.html.dom import parse_html

    document = parse_html(body, charset)
    encoding = (document.encoding or "utf-8").lower()
    links: dict[str, bytes] = {}
    nofollow_hrefs = set()
    for element in document.select("a[href], area[href], frame[src], iframe[src]"):
        href = (element.attr("src" if "frame" in element.tag else "href") or "").partition("#")[0]
        if href not in links:
            anchor = element.text if element.tag == "a" else ""
            links[href] = words_of(anchor[: 4 * ANCHOR_BYTES].encode())[:ANCHOR_BYTES]
            if _NOFOLLOW_REL.search(element.attr("rel") or ""):
                nofollow_hrefs.add(href)
    base = document.select_one("base[href]")
    metas = [
        (name.strip().lower(), meta.attr("content") or "")
        for meta in document.select("meta[content]")
        if (name := meta.attr("http-equiv") or meta.attr("name"))
    ]
    base_href = base.attr("href") if base is not None else None
    if not encoding.startswith(("utf-16", "iso-2022")):
        # Every tag ends a word, also one that the tree builder ignores. A streaming pass can
        # then find the same words without building the tree.
        del document, base
        document = parse_html(body.replace(b"<", b" <"), encoding)
    document.remove("script, style, template, iframe, noembed, noframes")
    return ParsedHtml(
        links=links,
        nofollow_hrefs=nofollow_hrefs,
        base=base_href,
        metas=metas,
        text=words_of(document.text.encode()),
        encoding=encoding,
    )


def read_refresh(value: str) -> Refresh | None:
    """Parses the value of a Refresh header or meta tag."""
    if not (match := _REFRESH.match(value[:10_000])):
        return None
    href = match[3].partition(match[2])[0] if match[2] else match[3].strip()
    return Refresh(href, int(match[1][:9] or 0))
