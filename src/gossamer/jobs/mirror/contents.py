"""The bytes of a mirror's files. Text becomes UTF-8, as no header names its encoding on disk."""

from codecs import BOM_UTF8
from html import escape

from gossamer.jobs.mirror.layout import File, Layout
from gossamer.jobs.mirror.markup import rewrite_html, rewrite_xml
from gossamer.jobs.mirror.references import References, relative
from gossamer.log import logger
from gossamer.page.html import css
from gossamer.page.html.asset_encodings import CHARSET_RULE, PageEncodings, css_text
from gossamer.page.html.summary import read_page, within_tag_limit
from gossamer.web import media, xml
from gossamer.web.rules import limits
from gossamer.web.text import decode, encoding_of


def rewritten(
    file: File, layout: Layout, missing: set[str], encodings: PageEncodings
) -> bytes | None:
    """None for a file that stays as it was served. Pages must come first, to fill `encodings`."""
    source = file.source
    is_css, is_xml = file.path.lower().endswith(".css"), source.mime in media.XML_PAGE_TYPES
    is_script = source.mime.endswith("script") and file.path.lower().endswith("js")
    is_plain = source.mime == "text/plain" and source.charset
    if not (is_css or is_xml or is_script or is_plain or source.mime == "text/html"):
        return None
    if source.file.stat().st_size > limits.DECODED_BYTES:
        logger.warning(
            "%s is over %d MiB, so the mirror has it as served, with its links unchanged.",
            source.url,
            limits.DECODED_BYTES >> 20,
        )
        return None
    body = source.file.read_bytes()
    if source.mime == "text/html":
        encoding = read_page(within_tag_limit(body), source.charset).encoding
        encodings.note(source.url, body, encoding)
        references = References(layout, file, encoding, missing)
        return rewrite_html(decode(body, encoding), references, source.refresh).encode()
    if is_xml:
        text, encoding = xml.text_and_encoding(body, source.charset)
        references = References(layout, file, encoding, missing)
        # A compressed drawing is no markup.
        return rewrite_xml(text, references).encode() if text.lstrip()[:1] == "<" else None
    if is_css:
        text = css_text(body, source.charset, encodings.around(source.url))
        text = css.with_urls(text, References(layout, file, "utf-8", missing).in_css)
        return CHARSET_RULE.sub('@charset "utf-8";', text).encode()
    encoding = encoding_of(body, source.charset, encodings.around(source.url))
    if encoding == "utf-8" or body.isascii():
        return None
    return BOM_UTF8 + decode(body, encoding).encode()


def entry_page(starts: list[File]) -> bytes:
    """It lists the pages to start from, and opens the page at once if there is only one."""
    hrefs = [escape(relative("", file.path)) for file in starts]
    refresh = f'<meta http-equiv="refresh" content="0; url={hrefs[0]}">' if len(hrefs) == 1 else ""
    items = "".join(
        f'<li><a href="{href}">{escape(file.source.url)}</a></li>\n'
        for href, file in zip(hrefs, starts, strict=True)
    )
    head = f'<!DOCTYPE html>\n<meta charset="utf-8">{refresh}\n<title>Mirror</title>\n'
    return f"{head}<ul>\n{items}</ul>\n".encode()
