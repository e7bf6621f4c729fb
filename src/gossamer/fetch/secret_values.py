"""Which values of credentials are worth hiding, and the ways in which a site may spell one."""

import html
import json
import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Collection
from itertools import filterfalse
from urllib.parse import quote, quote_plus, unquote_to_bytes

# A shorter value would also be found where it stands by chance, which would give it away.
SHORTEST_SECRET = 8
_SECRET_NAME = re.compile("pass|pw|secret|token|sess|auth|key|sid|[cx]srf|jwt", re.I)
_USER_FIELD = re.compile("user|login|name|mail|account", re.I)
_EVERYDAY = re.compile(
    rb"[A-Z]?[a-z]{1,14}|[A-Z]{1,15}"  # a word
    rb"|[\w.+-]+@[a-z-]+(?:\.[a-z-]+)*\.[a-z]{2,6}"  # an email address
    rb"|\d{3,4}x\d{3,4}(?:x\d\d)?|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?"  # a screen's size, a date
    rb"|(?:[A-Z][a-z]+|application|text)/[A-Za-z_+-]+"  # a time zone, a media type
    rb"|https?://.*|/(?:[a-z0-9._~-]*/)*[a-z0-9._~-]*(?:\?.*)?"  # a URL, a path
)
_RUN = re.compile(rb"[A-Za-z0-9]+")
_WORD_OR_NUMBER = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_PART = re.compile(rb"[A-Za-z0-9_-]{16,}")
_ESCAPE = re.compile(rb"%[0-9A-F]{2}")


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def password_fields(names: Collection[str]) -> list[str]:
    """If no field is named like a password, it may be any but the user's."""
    return [*filter(is_secret_name, names)] or [*filterfalse(_USER_FIELD.search, names)]


def secrets_in(value: bytes, *, is_suspect: bool) -> list[bytes]:
    """The value, its decoded form and the tokens in it, as a script may copy any of these.

    A value counts if it looks random. With `is_suspect`, any does that is not an everyday one.
    """
    plain = unquote_to_bytes(value := value.strip(b'"'))
    if _EVERYDAY.fullmatch(plain) or not (is_suspect or _looks_random(plain)):
        return []
    found = dict.fromkeys([value, plain, *filter(_looks_random, _PART.findall(plain))])
    return [secret for secret in found if len(secret) >= SHORTEST_SECRET]


def _looks_random(value: bytes) -> bool:
    """Whether it has a run that is too long for a word, mixes in digits, or keeps changing case."""
    return any(
        len(run) >= 16
        or (len(run) >= SHORTEST_SECRET and not (run.isalpha() or run.isdigit()))
        or len(_WORD_OR_NUMBER.findall(run)) > max(2, len(run) // 4)
        for run in _RUN.findall(value)
    )


def _within_base64(encode: Callable[[bytes], bytes], offset: int) -> Callable[[bytes], bytes]:
    """The characters that a value alone decides, if it begins at this offset of a longer text."""

    def spell(value: bytes) -> bytes:
        text = bytes(offset) + value
        return encode(text)[(0, 2, 3)[offset] : len(text) * 4 // 3]

    return spell


def _percent(safe: str) -> Callable[[bytes], bytes]:
    return lambda value: quote(value, safe).encode()


def _json(value: bytes) -> bytes:
    return json.dumps(value.decode(errors="replace"))[1:-1].encode()


# A stored placeholder names a spelling by its position in these lists, so new ones go last.
_ENCODINGS: tuple[Callable[[bytes], bytes], ...] = (
    bytes,
    bytes.lower,
    bytes.upper,
    lambda value: value.hex().encode(),
    *(_within_base64(encode, n) for encode in (b64encode, urlsafe_b64encode) for n in range(3)),
)
_ESCAPES: tuple[Callable[[bytes], bytes], ...] = (
    bytes,
    _percent(""),
    _percent("/"),
    _percent("!*'()"),  # encodeURIComponent
    _percent("!$%&()*+,/:;=?@[\\]^`{|}"),  # a browser's own, in a query
    lambda value: quote_plus(value).encode(),
    lambda value: quote_plus(value, "*").replace("~", "%7E").encode(),  # a browser's form
    lambda value: _ESCAPE.sub(lambda escape: escape[0].lower(), quote(value, "").encode()),
    lambda value: quote(quote(value, ""), "").encode(),  # in a URL within a URL
    _json,
    lambda value: _json(value).replace(b"/", b"\\/"),
    lambda value: html.escape(value.decode("latin-1")).encode("latin-1"),
    lambda value: html.escape(value.decode("latin-1"), quote=False).encode("latin-1"),
)


def spellings(secret: bytes) -> dict[bytes, int]:
    """Each distinct spelling, with the number under which `spell` gives it."""
    found: dict[bytes, int] = {}
    for row, encode in enumerate(_ENCODINGS):
        if (encoded := encode(secret)) not in found:
            for column, escape in enumerate(_ESCAPES[:1] if encoded.isalnum() else _ESCAPES):
                found.setdefault(escape(encoded), row * 16 + column)
    return found


def spell(secret: bytes, number: int) -> bytes:
    row, column = divmod(number, 16)
    is_known = row < len(_ENCODINGS) and column < len(_ESCAPES)
    return _ESCAPES[column](_ENCODINGS[row](secret)) if is_known else b""
