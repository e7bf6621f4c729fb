"""The key under which a URL counts as seen."""

import re
from itertools import filterfalse

from xxhash import xxh3_64_intdigest

from gossamer.web.urls.parts import may_have_ignored_parts

# Stored with each crawl: changing what `seen_form` drops needs a new version and a migration.
KEY_VERSION = 2
# A parameter that is ignored must also pass `may_be_ignored` in _link_sorter.pyx.
_TRACKING = (
    r"utm_[a-z_]+|gclid|gclsrc|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok|srsltid"
)
_SESSION = r"phpsessid|jsessionid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid"
# These names also mean "story id" or "conference session", so session_ids.py asks for evidence.
MAYBE_SESSION = r"(?:s|sid|sess|sessid|session|session_?id)"
# A placeholder is such evidence, as it stands for the value of a credential or its cookie.
PLACEHOLDER_PREFIX = "redacted-"
_HIDDEN_SESSION = rf"{MAYBE_SESSION}={PLACEHOLDER_PREFIX}[0-9a-f]{{18}}"
_IGNORED_PARAMETER = re.compile(rf"(?:{_TRACKING}|{_SESSION})(?:=.*)?|{_HIDDEN_SESSION}", re.I)
_PATH_SESSION = re.compile(rf";(?:{_SESSION}|sid)=[^/;]*|/\((?:[a-z]\(\w{{24}}\))+\)(?=/)", re.I)
# The usual escapes of punctuation and of UTF-8 are normal already.
_ESCAPE = re.compile(r"%(?![0189A-F][0-9A-F]|2[0-9A-CF]|3[A-F])[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")


def normalise_escapes(text: str) -> str:
    """One spelling for each character: `%7e` and `~` are the same, `%2F` and `/` are not."""
    return _ESCAPE.sub(_normalise_escape, text) if "%" in text else text


def _normalise_escape(match: re.Match[str]) -> str:
    character = chr(int(match[0][1:], 16))
    # After a stray "%", decoding could spell a new escape.
    follows_stray = "%" in match.string[max(match.start() - 2, 0) : match.start()]
    return character if _UNRESERVED.match(character) and not follows_stray else match[0].upper()


def seen_form(url: str) -> str:
    """The URL less session ids and tracking parameters. It is compared, never requested."""
    if "#" in url:
        page, _, route = url.partition("#")
        return f"{seen_form(page)}#{normalise_escapes(route)}"
    path, mark, query = normalise_escapes(url).partition("?")
    if ";" in path or "(" in path:
        start = path.index("/", 8)
        path = path[:start] + normalise_escapes(_PATH_SESSION.sub("", path[start:]))
    if not mark:
        return path
    query = "&".join(filterfalse(_IGNORED_PARAMETER.fullmatch, query.split("&")))
    return f"{path}?{query}" if query else path


def hash64(data: bytes) -> int:
    """A 64-bit hash that is signed, to fit the table's integer columns."""
    return xxh3_64_intdigest(data) - (1 << 63)


def key_of(url: str) -> int:
    if may_have_ignored_parts(url):
        url = seen_form(url)
    return xxh3_64_intdigest(url.encode()) - (1 << 63)
