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


SIGNAL_HEADERS = ("x-robots-tag", "content-signal", "content-usage", "tdm-reservation")
# Further bits of a capture's signals. `declared` and `sql_for` fold them into those above.
HEADER_REFUSES_AI = 32  # by Content-Signal or Content-Usage
PAGE_ALLOWS_TDM = 64  # which outranks tdmrep.json
HOST_REFUSES_AI = 128  # in robots.txt
HOST_RESERVES_TDM = 256  # in tdmrep.json
FROM_HOST = HOST_REFUSES_AI | HOST_RESERVES_TDM
_REFUSES_AI = int(Signal.NOAI) | HEADER_REFUSES_AI | HOST_REFUSES_AI
_TDM_BY_HOST = HOST_RESERVES_TDM | PAGE_ALLOWS_TDM
_SOURCES = {
    Signal.NOAI: "noai",
    HEADER_REFUSES_AI: "a Content-Signal or Content-Usage header",
    HOST_REFUSES_AI: "robots.txt",
    Signal.TDM_RESERVED: "tdm-reservation",
    HOST_RESERVES_TDM: "tdmrep.json",
}

# The labels of Content-Signal, of the IETF's aipref vocabulary, and of its earlier drafts.
_AI_USES = {
    *("ai-train", "ai-input", "train-ai", "ai-use"),
    *("train-genai", "genai", "ai", "tdm", "all", "bots"),
}
_PREFERENCE = re.compile(r"(?<![^\s,])([\w-]++)\s*+=\s*+(yes|no|y|n)(?![^\s,;])")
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
    for header in ("content-signal", "content-usage"):
        if header in headers and any(ai_preferences(headers[header]).values()):
            signals |= HEADER_REFUSES_AI
    in_metas = 0
    for name, content in metas:
        if name in ("robots", token):
            signals |= _directives(content, token)
        elif name == "tdm-reservation":
            in_metas |= _reservation(content)
    if in_metas or "tdm-reservation" in headers:
        signals |= in_metas or _reservation(headers["tdm-reservation"])
    return int(signals)


def ai_preferences(text: str) -> dict[str, bool]:
    """Whether each use by AI that a Content-Signal or Content-Usage names is refused."""
    found = _PREFERENCE.findall(text.lower())
    return {use: answer[0] == "n" for use, answer in found if use in _AI_USES}


def declared(signals: int) -> Signal:
    found = Signal(signals & sum(Signal))
    if signals & _REFUSES_AI:
        found |= Signal.NOAI
    if signals & _TDM_BY_HOST == HOST_RESERVES_TDM:
        found |= Signal.TDM_RESERVED
    return found


def sql_for(signal: Signal) -> str:
    """The condition on the column `signals` under which `declared` has this signal."""
    own = f"signals & {_REFUSES_AI if signal is Signal.NOAI else signal.value} > 0"
    by_host = f"signals & {_TDM_BY_HOST} = {HOST_RESERVES_TDM}"
    return f"({own} OR {by_host})" if signal is Signal.TDM_RESERVED else own


def opt_out_source(signals: int) -> str:
    """Where a page that has opted out says so. Of several places, it names the first."""
    return next(name for bit, name in _SOURCES.items() if signals & bit)


def _reservation(text: str) -> int:
    values = text.replace(",", " ").split()
    return Signal.TDM_RESERVED if "1" in values else PAGE_ALLOWS_TDM * ("0" in values)


def _directives(text: str, token: str) -> int:
    signals, for_us = 0, True
    for word, colon in _WORD.findall(_WITH_VALUE.sub("", text.lower())):
        if colon:
            for_us = word in (token, "*", "robots")
        elif for_us:
            signals |= _DIRECTIVES.get(word, 0)
    return signals
