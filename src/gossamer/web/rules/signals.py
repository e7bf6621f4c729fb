"""What a page asks of robots, in its headers and meta tags."""

import re
from collections.abc import Iterable, Mapping
from enum import IntFlag


class Signal(IntFlag):
    """The robots directives and opt-outs that a page can declare."""

    NOFOLLOW = 1
    NOINDEX = 2
    NOARCHIVE = 4
    NOAI = 8
    TDM_RESERVED = 16


_DIRECTIVES = {
    "nofollow": Signal.NOFOLLOW,
    "noindex": Signal.NOINDEX,
    "none": Signal.NOINDEX | Signal.NOFOLLOW,
    "noarchive": Signal.NOARCHIVE,
    "nocache": Signal.NOARCHIVE,
    "noai": Signal.NOAI,
}
# Not an agent's name, though a colon follows; `max-image-preview: none` is not `none`.
_WITH_VALUE = re.compile(r"(?:max-[a-z-]+|unavailable_after)\s*:[^,\n]*")
_WORD = re.compile(r"([\w*-]+)\s*(:)?")


def read_signals(headers: Mapping[str, str], metas: Iterable[tuple[str, str]], token: str) -> int:
    """`token` is our name in robots.txt: directives for another agent do not count."""
    signals = 0
    if "x-robots-tag" in headers:
        for line in headers["x-robots-tag"].split("\n"):
            signals |= _directives(line, token)
    if "1" in headers.get("tdm-reservation", "").split():
        signals |= Signal.TDM_RESERVED
    for name, content in metas:
        if name in ("robots", token):
            signals |= _directives(content, token)
        elif name == "tdm-reservation" and content.strip() == "1":
            signals |= Signal.TDM_RESERVED
    return int(signals)


def _directives(text: str, token: str) -> int:
    signals, for_us = 0, True
    for word, colon in _WORD.findall(_WITH_VALUE.sub("", text.lower())):
        if colon:
            for_us = word in (token, "*", "robots")
        elif for_us:
            signals |= _DIRECTIVES.get(word, 0)
    return signals
