"""What the crawl needs from an HTML page: links, base, meta tags and visible text."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin

import msgspec

from gossamer.page.html.fingerprint import words_of
from gossamer.web.relations import document_href
from gossamer.web.rules import limits
from gossamer.web.text import decode, detected_encoding, encoding_named, given_encoding

try:
    from gossamer.page.html._scan import count_tags, scan
except ImportError:
    SCANNER_COMPILED = False

    def count_tags(body: bytes) -> int:
        return body.count(b"<")
else:
    SCANNER_COMPILED = True

ANCHOR_BYTES = 100
SRCDOC_NESTING = 5
_NOT_ASCII_BASED = ("utf-16", "iso-2022", "replacement")
# A page whose meta tag could be read as ASCII is in none of these.
_INSTEAD_OF_DECLARED = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
_CHARSET_IN_CONTENT = re.compile(
    r"""charset[\t\n\f\r ]*+=[\t\n\f\r ]*+(?:"([^"]*)"|'([^']*)'|([^\t\n\f\r ;]*))""", re.I | re.A
)
_NOFOLLOW_REL = re.compile("nofollow|ugc|sponsored", re.I | re.A)
_ROOTED = re.compile(r"/|[a-z][a-z0-9+.-]*:", re.I)
_REFRESH = re.compile(
    r"""\s*(?=[\d.])(\d*+)[\d.]*+(?:\s*[;,]\s*|\s+|$)(?:url\s*=\s*)?(["']?)(.*)""", re.I | re.S
)


class ParsedHtml(msgspec.Struct, gc=False):
    """The links, meta tags and visible text of one HTML page."""

    links: dict[str, bytes]  # each href, less its fragment, with the start of its first anchor
    nofollow_hrefs: set[str]  # hrefs marked rel=nofollow, ugc or sponsored
    base: str | None
    metas: list[tuple[str, str]]  # name or http-equiv, in lower case, and content
    text: bytes
    encoding: str
    fell_back: bool = False  # whether the DOM parser read it


class Refresh(NamedTuple):
    """The target and delay of a Refresh header or meta tag."""

    href: str
    seconds: int


def within_tag_limit(body: bytes) -> bytes:
    """Truncates a page that has too many tags, because a DOM takes about 200 bytes for each."""
    end = len(body)
    while end > limits.TAGS_PER_PAGE and (tags := count_tags(body[:end])) > limits.TAGS_PER_PAGE:
        end = end * limits.TAGS_PER_PAGE // tags * 19 // 20
    return body if end == len(body) else body[: body.rindex(b"<", 0, end + 1)]


def read_page(body: bytes, charset: str | None, depth: int = 0) -> ParsedHtml:
    """`depth` counts the srcdoc attributes around the page."""
    page = SCANNER_COMPILED and read_with_scanner(body, charset, depth)
    return page or read_with_dom(body, charset, depth)


def read_with_scanner(body: bytes, charset: str | None, depth: int = 0) -> ParsedHtml | None:
    """None for a page that the scanner cannot read exactly as the DOM would."""
    encoding, scanned = given_encoding(body, charset), None
    if encoding is None:
        # Markup is ASCII in every encoding that a meta tag can name, so the tag can be read as it is.
        if (scanned := scan(body)) is None:
            return None
        encoding = _declared_encoding(scanned[5]) or detected_encoding(body)
    if encoding.startswith(_NOT_ASCII_BASED):
        return None
    if encoding == "utf-8" or body.isascii():
        scanned = scanned or scan(body.removeprefix(BOM_UTF8))
    else:
        scanned = scan(decode(body, encoding).encode())
    if scanned and scanned[4] is None:
        scanned = scan(decode(body, encoding).encode())
    if scanned is None:
        return None
    links, nofollow_hrefs, base, metas, text, _, elements = scanned
    assert text is not None
    if elements:
        _add_other_links(links, nofollow_hrefs, elements, depth)
    return ParsedHtml(
        links=links,
        nofollow_hrefs=nofollow_hrefs,
        base=base,
        metas=metas,
        text=text,
        encoding=encoding,
    )


def _declared_encoding(metas: Iterable[tuple[str, str]]) -> str | None:
    """Takes the attributes charset and content of each meta tag. The first known label counts."""
    for charset, content in metas:
        encoding = encoding_named(charset)
        if not encoding and (match := _CHARSET_IN_CONTENT.search(content)):
            encoding = encoding_named(match[1] or match[2] or match[3])
        if encoding:
            return _INSTEAD_OF_DECLARED.get(encoding, encoding)
    return None


def read_with_dom(body: bytes, charset: str | None, depth: int = 0) -> ParsedHtml:
    from gossamer.page.html import dom

    document = dom.parse_html(body, charset, positions=True)
    encoding = (document.encoding or "utf-8").lower()
    tags = [(dom.href_of(first), first.attr("rel") or "") for first, *_ in dom.anchors(document)]
    referring = list(dom.referring_elements(document))
    base = document.select_one("base[href]")
    metas = [
        (name.strip().lower(), meta.attr("content") or "")
        for meta in document.select("meta[content]")
        if (name := meta.attr("http-equiv") or meta.attr("name"))
    ]
    base_href = base.attr("href") if base is not None else None
    if not encoding.startswith(_NOT_ASCII_BASED):
        # Every tag ends a word, also one that the tree builder ignores. A streaming pass can
        # then find the same words without building the tree.
        del document, base
        document = dom.parse_html(body.replace(b"<", b" <"), encoding, positions=True)
    # The spaces may have changed an href, and in broken markup even the number of anchors.
    anchors = defaultdict(list)
    for elements in reversed(dom.anchors(document)):
        anchors[dom.href_of(elements[0]).replace(" ", "")].append(elements)
    document.remove("script, style, template, iframe, noembed, noframes")
    links: dict[str, bytes] = {}
    nofollow_hrefs = set()
    for href, rel in tags:
        elements = same.pop() if (same := anchors[href.replace(" ", "")]) else []
        if (href := href.partition("#")[0]) not in links:
            anchor = " ".join(element.text for element in elements if element.tag == "a")
            links[href] = b" ".join(anchor.encode().split(None, ANCHOR_BYTES))[:ANCHOR_BYTES]
            if _NOFOLLOW_REL.search(rel):
                nofollow_hrefs.add(href)
    _add_other_links(links, nofollow_hrefs, referring, depth)
    return ParsedHtml(
        links=links,
        nofollow_hrefs=nofollow_hrefs,
        base=base_href,
        metas=metas,
        text=words_of(document.text.encode()),
        encoding=encoding,
        fell_back=True,
    )


def other_links(
    elements: Iterable[tuple[str, dict[str, str]]], depth: int = 0
) -> Iterator[tuple[str, bytes, str | None]]:
    """The href, anchor and rel of what link, embed, object and srcdoc lead to."""
    for tag, attributes in elements:
        if tag != "iframe":
            if href := document_href(tag, attributes):
                yield href, b"", attributes.get("rel")
        elif depth < SRCDOC_NESTING:
            page = read_page(within_tag_limit(attributes["srcdoc"].encode()), "utf-8", depth + 1)
            for href, anchor in page.links.items():
                rel = "nofollow" if href in page.nofollow_hrefs else None
                yield rebased(href, page.base) if page.base else href, anchor, rel


def _add_other_links(
    links: dict[str, bytes],
    nofollow_hrefs: set[str],
    elements: Iterable[tuple[str, dict[str, str]]],
    depth: int,
) -> None:
    """These come last, so that an anchor to the same page keeps its text and its rel."""
    for href, anchor, rel in other_links(elements, depth):
        if href not in links:
            links[href] = anchor
            if rel and _NOFOLLOW_REL.search(rel):
                nofollow_hrefs.add(href)


def rebased(href: str, base: str) -> str:
    """Applies a srcdoc's own base, which may itself be relative to the page around it."""
    href, base = href.strip(), base.strip()
    if not _ROOTED.match(href) and not _ROOTED.match(base):
        # urljoin would drop a leading "..", which only the page's own URL can resolve.
        path = base.partition("#")[0].partition("?")[0]
        return (path if href[:1] in ("", "?") else path[: path.rfind("/") + 1]) + href
    with suppress(ValueError):
        return urljoin(base, href).partition("#")[0]
    return href


def read_refresh(value: str) -> Refresh | None:
    """Parses the value of a Refresh header or meta tag. An empty href reloads the page."""
    if not (match := _REFRESH.match(value[:10_000])):
        return None
    href = match[3].partition(match[2])[0] if match[2] else match[3].strip()
    return Refresh(href, int(match[1][:9] or 0))
