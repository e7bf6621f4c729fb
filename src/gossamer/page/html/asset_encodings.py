"""Decodes style sheets and scripts, which have the encoding of their page unless they name one."""

import re
from collections import Counter, defaultdict

from gossamer.page.html import charsets
from gossamer.web.urls.parts import origin_of

CHARSET_RULE = re.compile(r'\A@charset "([^"]*)";')


class PageEncodings:
    """The legacy encodings of each host's pages. Many pages share an asset, so the commonest counts."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)

    def note(self, url: str, body: bytes, encoding: str) -> None:
        if not (encoding.startswith("utf-") or body.isascii()):
            self._counts[origin_of(url)][encoding] += 1

    def around(self, url: str) -> str | None:
        counts = self._counts.get(origin_of(url))
        return counts.most_common(1)[0][0] if counts else None


def encoding_of(body: bytes, charset: str | None, inherited: str | None = None) -> str:
    """Without an `inherited` encoding, that of unlabelled legacy text is guessed."""
    if given := charsets.given_encoding(body, charset):
        return given
    return "utf-8" if _is_utf8(body) else inherited or charsets.detected_encoding(body, _is_utf8)


def css_text(body: bytes, charset: str | None, inherited: str | None) -> str:
    if not charset and (rule := CHARSET_RULE.match(body[:100].decode("latin-1"))):
        charset = charsets.declared_encoding([(rule[1], "")])
    return text_of(body, encoding_of(body, charset, inherited))


def text_of(body: bytes, encoding: str) -> str:
    return charsets.as_utf8(body, encoding).decode().removeprefix("\ufeff")


def _is_utf8(body: bytes) -> bool:
    return body.decode(errors="ignore").encode() == body
