"""Lists of URLs that sites publish: XML sitemaps and their indexes, text, RSS and Atom."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple

from gossamer.web.rules import limits
from gossamer.web.urls.resolve import resolve

_KINDS = {"urlset": "urlset", "sitemapindex": "index", "rss": "rss", "RDF": "rss", "feed": "atom"}
_ROOT = re.compile(rb"<(?:\w+:)?(urlset|sitemapindex|rss|RDF|feed)[\s>]")
_ENTRY = {"urlset": "url", "index": "sitemap", "rss": "item", "atom": "entry"}
_TEXT_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*(https?://[^\r\n]+)", re.I | re.M)
_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?\w+;)", re.S)


class Entry(NamedTuple):
    """One URL of a sitemap or feed, with its modification time if that is given."""

    url: str
    modified: float | None


class Sitemap(NamedTuple):
    """A parsed sitemap, sitemap index or feed."""

    kind: str  # urlset, index, rss, atom or text
    entries: list[Entry]
    complete: bool  # false if it lists more than the limit


def read_sitemap(body: bytes, url: str) -> Sitemap | None:
    """Detects the format from the content, as content types are often wrong. None if unknown."""
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode().replace(b"encoding=", b"was=", 1)
    start = body[:8192]
    if (root := _ROOT.search(start)) and b"<html" not in start[: root.start()].lower():
        kind = _KINDS[root[1].decode()]
        found = _xml_entries(body, root.start(), kind)
    elif b"<" not in start[:100] and _TEXT_LINE.search(start):
        kind = "text"
        found = ((line[1].decode(errors="replace"), None) for line in _TEXT_LINE.finditer(body))
    else:
        return None
    entries = [
        Entry(target, _parse_date(date))
        for href, date in islice(found, limits.SITEMAP_URLS)
        if (target := resolve(url, href))
    ]
    return Sitemap(kind, entries, next(found, None) is None)


def _xml_entries(body: bytes, root_at: int, kind: str) -> Iterator[tuple[str, str | None]]:
    from lxml import etree

    # Leaving out the prolog leaves out any entity declaration, and whatever a server printed first.
    declaration = re.search(rb"<\?xml\s[^>]*\?>", body[:root_at])
    mended = _BARE_AMPERSAND.sub(lambda match: match[1] or b"&amp;", body[root_at:])
    source = BytesIO((declaration[0] if declaration else b"") + mended)
    elements = etree.iterparse(source, recover=True, resolve_entities=False, no_network=True)
    try:
        for count, (_, element) in enumerate(elements):
            if count > 50 * limits.SITEMAP_URLS:
                return
            if _name(element) == _ENTRY[kind] and (found := _read_entry(element, kind)):
                yield found
            parent = element.getparent()
            # Entries are dropped as they end, so that memory stays flat.
            if parent is not None and (_name(element) == _ENTRY[kind] or len(parent) > 5000):
                del parent[: parent.index(element)]
    except etree.XMLSyntaxError:
        return  # what came before the damage still counts


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _read_entry(element: Any, kind: str) -> tuple[str, str | None] | None:
    fields: dict[str, str] = {}
    for child in element:
        name, value = _name(child), (child.text or "").strip()
        if kind == "atom" and name == "link":
            value = child.get("href", "") if child.get("rel", "alternate") == "alternate" else ""
        if value:
            fields.setdefault(name, value)
    href = fields.get("loc") or fields.get("link")
    if not href:
        href = fields.get("guid") or (element.text or "").strip()
        if not href.startswith(("http://", "https://")):
            return None
    return href, fields.get("lastmod") or fields.get("updated") or fields.get("pubDate")


def _parse_date(text: str | None) -> float | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text) if text[:4].isdigit() else parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
