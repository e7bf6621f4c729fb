"""The parts of a page that trap detection compares: its words, numbers, phrases and pictures."""

import re
from html import unescape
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
_DATE = re.compile(
    rb"\b\d{4}[-/.]\d\d?[-/.]\d\d?\b|\b\d\d?[-/.]\d\d?[-/.]\d{4}\b|\b\d{4}-[01]\d\b"
    rb"|(?:\b\d\d?(?:st|nd|rd|th|\.)? )?%b\.?(?: \d\d?(?:st|nd|rd|th)?\b)?(?:,? \d{4}\b)?"
    rb"|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
    rb"|\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b" % _MONTH
)
_DAY_GRID = re.compile(rb"\b22\D+23\D+24\b|\b25\D+26\D+27\b")
_NO_EVENTS = re.compile(
    rb"\b(?:no|0) (?:\w+ )?(?:events?|entries|appointments|bookings|meetings)\b"
    rb"|\bnothing (?:is )?(?:planned|scheduled|booked|happen|found|on\b)",
    re.I,
)
_HIDDEN = re.compile(rb"<(script|style)\b.*?(?:</\1|\Z)", re.S)
_PHRASE_END = re.compile(rb"<[^<>]*>|[,.:;!?|] ")
_PRICE = re.compile(
    rb"(?<!\d)\d++[.,]\d+|(?:\$|\xc2[\xa3\xa5]|\xe2\x82\xac) ?\d+|(?<!\d)\d++ ?(?:\xe2\x82\xac|eur|usd)"
)
_TAG = re.compile(rb"<(?:img|source|video|audio|image|picture|amp-img|embed|object)\b[^<>]*", re.I)
_SOURCE = re.compile(
    rb"""\s(?:[\w-]*src(?:set)?|data(?:-[\w-]+)?|poster|(?:xlink:)?href)\s*=\s*"""
    rb"""("[^"]*|'[^']*|[^\s>]+)""",
    re.I,
)
# A picture that a style or a script names is known by its file name, or by `url(`.
_PICTURE_END = re.compile(rb"\.(?:jpe?g|png|gif|webp|avif|svg|JPE?G|PNG|GIF)\b(?:\?[^\s\"'<>)]*)?")
_NAME_BACKWARDS = re.compile(rb"[^\s\"'<>(=,]*")
_BACKGROUND = re.compile(rb"url\(\s*[\"']?([^\s\"'()]+)")
_META = re.compile(rb"<meta\b[^<>]*:(?:image|video|audio)[^<>]*")
_CONTENT = re.compile(rb"""content=["']?([^\s"'>]+)""")
_LAZY = re.compile(rb"""data-(?:src|bg|background|image|original)[\w-]{0,30}=["']?([^\s"'>]+)""")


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


def phrases_of(url: str, body: bytes) -> list[list[bytes]]:
    """The words and prices between tags and punctuation, less dates and words from the URL."""
    echoed = set(_WORD.findall(unquote_to_bytes(path_of(url)).lower()))
    pieces = dict.fromkeys(_PHRASE_END.split(_HIDDEN.sub(b"<", body.lower())))
    text = stable(b" ".join(b" < ".join(pieces).split()))
    phrases = (
        [word for word in _WORD.findall(piece) if word not in echoed] + _PRICE.findall(piece)
        for piece in _DATE.sub(b" ", text).split(b"<")
    )
    return [phrase for phrase in phrases if phrase]


def pictures_of(body: bytes) -> set[str]:
    """The hrefs of a page's pictures and other media. A false one can only delay a cut."""
    found = {*_BACKGROUND.findall(body), *_LAZY.findall(body)}
    for tag in _META.findall(body):
        found.update(_CONTENT.findall(tag))
    for tag in _TAG.findall(body):
        found.update(value.lstrip(b"\"'") for value in _SOURCE.findall(tag))
    for end in _PICTURE_END.finditer(body):
        before = body[max(end.start() - 300, 0) : end.start()]
        if name := _NAME_BACKWARDS.match(before[::-1]):
            found.add(name[0][::-1] + end[0])
    return {unescape(href.decode(errors="replace")) for href in found if href}
