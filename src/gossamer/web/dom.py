"""HTML as a browser builds it."""

import turbohtml

from gossamer.web import limits


def within_tag_limit(body: bytes) -> bytes:
    """The start of a page that has too many tags: a DOM takes about 200 bytes for each."""
    end = len(body)
    while end > limits.TAGS_PER_PAGE and (tags := body.count(b"<", 0, end)) > limits.TAGS_PER_PAGE:
        end = end * limits.TAGS_PER_PAGE // tags * 19 // 20
    return body if end == len(body) else body[: body.rindex(b"<", 0, end + 1)]


def parse_html(body: bytes, charset: str | None) -> turbohtml.Document:
    try:
        return turbohtml.parse(
            body,
            encoding=charset,
            detect_encoding=True,
            positions=False,
            allow_declarative_shadow_roots=False,
        )
    except LookupError:
        # Browsers pass over a label that they do not know.
        return parse_html(body, None)
