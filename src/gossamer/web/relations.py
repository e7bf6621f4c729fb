"""Which link elements, Link headers, embeds and objects lead to a document."""

import re
from collections.abc import Mapping
from functools import lru_cache

from gossamer.web import media

# Left out: canonical, shortlink and amphtml name the same page again, and search an empty form.
_DOCUMENT_RELS = frozenset(
    "next prev previous first last start begin end up top parent home index contents toc chapter"  # noqa: SIM905
    " section subsection appendix glossary help author about license copyright"
    " privacy-policy terms-of-service archives next-archive prev-archive alternate feed sitemap".split()
)
_ASSET_RELS = frozenset(("stylesheet", "icon"))  # which may come with "alternate"
_DOCUMENT_TYPE = re.compile(
    r"text/(?:html|xml|plain|csv|rtf)$|image/(?:svg\+xml|vnd\.djvu)$"
    r"|application/(?:(?:x-)?pdf|xml|(?:xhtml|(?:x[.-])?(?:rss|atom)|rdf)\+xml|epub\+zip|rtf|msword"
    r"|postscript|vnd\.(?:ms-(?:excel|powerpoint)|(?:openxmlformats-|oasis\.opendocument\.).*))$"
)
_NO_TYPE = ("", "application/octet-stream")
_IMAGE_OR_PLUG_IN = re.compile(
    r"[^?]*\.(?:a?png|jpe?g|gif|webp|avif|bmp|ico|tiff?|swf|spl|dcr|class|xap|cab|unity3d|wrl"
    r"|midi?|au|ra|ram|rm|asf|asx|qt|m3u8?)\s*(?:\?|$)",
    re.I,
)
_LINK_VALUE = re.compile(r"""<([^<>]*+)>((?:[^",<\n]++|"(?:[^"\\]|\\.)*+")*+)""")
_LINK_PARAMETER = re.compile(r"""([\w*-]++)(?:\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^;]*+)))?""")


@lru_cache(maxsize=256)
def _is_document_rel(rel: str) -> bool:
    names = rel.lower().replace(",", " ").split()
    return not _DOCUMENT_RELS.isdisjoint(names) and _ASSET_RELS.isdisjoint(names)


def is_document_rel(rel: str) -> bool:
    return _is_document_rel(rel[:200])


def document_href(tag: str, attributes: Mapping[str, str]) -> str | None:
    """The href, less its fragment, of the document that a link, embed or object leads to."""
    source = {"link": "href", "embed": "src", "object": "data"}[tag]
    if not (href := attributes.get(source, "").partition("#")[0]):
        return None
    if tag == "link" and not is_document_rel(attributes.get("rel", "")):
        return None
    mime, _ = media.parse_content_type(attributes.get("type", ""))
    if tag == "link" and _is_for_another_device(attributes, mime):
        return None
    if mime in _NO_TYPE or (tag == "link" and attributes["rel"].lower() == "sitemap"):
        is_media = _IMAGE_OR_PLUG_IN.match(href) or media.has_bulky_extension(f"http://h/{href}")
        return None if tag != "link" and is_media else href
    return href if _DOCUMENT_TYPE.match(mime) else None


def _is_for_another_device(attributes: Mapping[str, str], mime: str) -> bool:
    """Whether a link names this same page, laid out for a phone or a printer."""
    return (
        "alternate" in attributes["rel"].lower()
        and attributes.get("media", "").lower() not in ("", "all", "screen")
        and "hreflang" not in attributes
        and media.may_be_html(mime)
    )


def header_links(value: str) -> list[str]:
    """The hrefs of the documents in Link headers (RFC 8288), joined by commas or line ends."""
    hrefs = []
    for href, rest in _LINK_VALUE.findall(value):
        # Of a repeated parameter the first counts.
        parameters = {
            name.lower(): quoted or bare.strip(" \t\r'")
            for name, quoted, bare in reversed(_LINK_PARAMETER.findall(rest))
        }
        hrefs.append(document_href("link", parameters | {"href": href.strip()}))
    return list(dict.fromkeys(filter(None, hrefs)))
