"""What the crawl needs from an HTML page: links, base, meta tags and visible text."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin

import msgspec

from gossamer.web.html.fingerprint import words_of
from gossamer.web.relations import document_href
from gossamer.web.rules import limits

try:
    from gossamer.web.html._scan import scan
except ImportError:
    SCANNER_COMPILED = False
else:
    SCANNER_COMPILED = True

ANCHOR_BYTES = 100
SRCDOC_NESTING = 5
_UTF8_LABELS = frozenset(("utf-8", "utf8"))
_ASCII_SUPERSET = re.compile(r"iso-8859-\d+|windows-125\d|us-ascii|latin1")
_NOFOLLOW_REL = re.compile("nofollow|ugc|sponsored", re.I)
_DECLARED_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s;"']*)""", re.I)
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


def read_page(body: bytes, charset: str | None, depth: int = 0) -> ParsedHtml:
    """`depth` counts the srcdoc attributes around the page."""
    page = SCANNER_COMPILED and read_with_scanner(body, charset, depth)
    return page or read_with_dom(body, charset, depth)


def read_with_scanner(body: bytes, charset: str | None, depth: int = 0) -> ParsedHtml | None:
    """None for a page that the scanner cannot read exactly as the DOM would."""
    if (scanned := scan(body)) is None:
        return None
    links, nofollow_hrefs, base, metas, text, labels, elements = scanned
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
    if elements:
        _add_other_links(links, nofollow_hrefs, elements, depth)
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


def read_with_dom(body: bytes, charset: str | None, depth: int = 0) -> ParsedHtml:
    from gossamer.web.html.dom import ANCHORS, href_of, parse_html, referring_elements

    document = parse_html(body, charset)
    encoding = (document.encoding or "utf-8").lower()
    links: dict[str, bytes] = {}
    nofollow_hrefs = set()
    for element in document.select(ANCHORS):
        href = href_of(element).partition("#")[0]
        if href not in links:
            anchor = element.text if element.tag == "a" else ""
            links[href] = words_of(anchor[: 4 * ANCHOR_BYTES].encode())[:ANCHOR_BYTES]
            if _NOFOLLOW_REL.search(element.attr("rel") or ""):
                nofollow_hrefs.add(href)
    _add_other_links(links, nofollow_hrefs, referring_elements(document), depth)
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
                yield _rebased(href, page.base) if page.base else href, anchor, rel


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


def _rebased(href: str, base: str) -> str:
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
