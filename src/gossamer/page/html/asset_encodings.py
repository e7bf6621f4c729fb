"""Decodes style sheets and scripts, which have the encoding of their page unless they name one."""

import re
from collections import Counter, defaultdict

from gossamer.web.text import decode, encoding_named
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


def css_text(body: bytes, charset: str | None, inherited: str | None) -> str:
    rule = CHARSET_RULE.match(body[:100].decode("latin-1"))
    declared = encoding_named(rule[1]) if rule else None
    # A rule that could be read as ASCII is not in UTF-16.
    return decode(body, charset or (declared and re.sub("utf-16.*", "utf-8", declared)), inherited)
