"""The parts of a page's text that the learner compares: its words, numbers and phrases."""

import re
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes

from gossamer.page.html.fingerprint import stable
from gossamer.web.urls.keys import hash64
from gossamer.web.urls.parts import path_of

LARGEST_COMPARED = 200_000  # bytes of text

_WORD = re.compile(rb"[a-z\x80-\xff]+")
_FIGURE = re.compile(rb"\d+(?:[.,]\d+)*")
_MONTH = (
    rb"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    rb"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DURATION = re.compile(rb"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b")
_DATE = re.compile(
    rb"\b\d{4}[-/.]\d\d?[-/.]\d\d?\b|\b\d\d?[-/.]\d\d?[-/.]\d{4}\b|\b\d{4}-[01]\d\b"
    rb"|(?:\b\d\d?(?:st|nd|rd|th|\.)? )?%b\.?(?: \d\d?(?:st|nd|rd|th)?\b)?(?:,? \d{4}\b)?"
    rb"|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
    rb"|%b" % (_MONTH, _DURATION.pattern)
)
_DAY_GRID = re.compile(rb"\b22\D+23\D+24\b|\b25\D+26\D+27\b")
_NO_EVENTS = re.compile(
    rb"\b(?:no|0) (?:\w+ )?(?:events?|entries|appointments|bookings|meetings)\b"
    rb"|\bnothing (?:is )?(?:planned|scheduled|booked|happen|found|on\b)",
    re.I,
)
_PHRASE_END = re.compile(rb"[,.:;!?|] |\n")
_PRICE = re.compile(
    rb"(?<!\d)\d++[.,]\d+|(?:\$|\xc2[\xa3\xa5]|\xe2\x82\xac) ?\d+|(?<!\d)\d++ ?(?:\xe2\x82\xac|eur|usd)"
)


def content_hashes(url: str, text: bytes) -> tuple[int, int]:
    """Hashes a page's words and its numbers separately, ignoring dates and text from its URL."""
    if len(text) > LARGEST_COMPARED:
        return hash64(text), 0
    echoed = unquote_to_bytes(path_of(url)).lower()
    text = stable(text).lower()
    is_calendar = _DAY_GRID.search(text) is not None
    text = _DATE.sub(b" ", text)
    # "Previous" and "next" links show the URL's own numbers, plus or minus one.
    near = {int(n) + step for n in re.findall(rb"\d{1,18}", echoed) for step in (-1, 0, 1)}
    if is_calendar:
        near.update(range(54), range(1900, 10_000))
    figures = [
        f for f in _FIGURE.findall(text) if not (f.isdigit() and len(f) < 19 and int(f) in near)
    ]
    echoed_words = set(_WORD.findall(echoed))
    words = [word for word in _WORD.findall(text) if word not in echoed_words]
    return hash64(b" ".join(words)), hash64(b" ".join(figures))


def says_no_events(text: bytes) -> bool:
    return _NO_EVENTS.search(text) is not None


def shows_date(text: bytes) -> bool:
    return _DATE.search(text.lower()) is not None


def lasting(block: bytes) -> bytes:
    """Leaves out what may change on every load."""
    return stable(_DURATION.sub(b"", block))


def phrases_of(url: str, blocks: Iterable[bytes]) -> list[list[bytes]]:
    """The words and prices between punctuation, less dates and words from the URL."""
    echoed = set(_WORD.findall(unquote_to_bytes(path_of(url)).lower()))
    text = stable(b" \n ".join(dict.fromkeys(_PHRASE_END.split(b"\n".join(blocks))))).lower()
    phrases = (
        [word for word in _WORD.findall(piece) if word not in echoed] + _PRICE.findall(piece)
        for piece in _DATE.sub(b" ", text).split(b"\n")
    )
    return [phrase for phrase in phrases if phrase]
