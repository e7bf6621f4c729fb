"""URLs as browsers read them, and the key under which one counts as seen.

Every URL past `resolve` is ASCII, http(s), and has a path but no fragment or password.
"""

import codecs
import re
from itertools import filterfalse
from urllib.parse import quote

from ada_url import URL, join_url
from xxhash import xxh3_64_intdigest

from gossamer.web.url_parts import join_plain, may_have_noise

# Stored with each crawl: changing what `seen_form` drops needs a new version and a migration.
KEY_VERSION = 1

_TRACKING = (
    r"utm_[a-z_]+|gclid|gclsrc|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok|srsltid"
)
_SESSION = r"phpsessid|jsessionid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid"
# These names also mean "story id" or "conference session", so only a token-like value counts.
_MAYBE_SESSION = r"(?:s|sid|sess|sessid|session|session_?id)=(?=[^&]*[a-f])[0-9a-f]{24,}"
_NOISE_PARAMETER = re.compile(rf"(?:{_TRACKING}|{_SESSION})(?:=.*)?|{_MAYBE_SESSION}", re.I)
_PATH_SESSION = re.compile(rf";(?:{_SESSION}|sid)=[^/;]*|/\((?:[a-z]\(\w{{24}}\))+\)(?=/)", re.I)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.I)
_PYTHON_CODECS = {"shift_jis": "cp932", "euc-kr": "cp949", "windows-874": "cp874", "gbk": "gb18030"}


def resolve(base: str, href: str, encoding: str = "utf-8") -> str | None:
    """The http(s) URL that a link leads to, or None. `encoding` is that of the linking page.

    `base` must have come from this function.
    """
    if plain := join_plain(base, href):
        return plain
    if not href.isascii() and "?" in href and not encoding.startswith("utf"):
        href = _encode_query(href, encoding)
    try:
        url = join_url(base, href)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    if "#" in url:
        url = url[: url.index("#")]
    if "@" in url and (at := url.find("@", 7, url.index("/", 8))) > 0:
        url = url[: url.index("//") + 2] + url[at + 1 :]
    return url


def _encode_query(href: str, encoding: str) -> str:
    """Browsers send a path in UTF-8, but a query in the page's own encoding."""
    path, mark, query = href.partition("#")[0].partition("?")
    try:
        codec = codecs.lookup(_PYTHON_CODECS.get(encoding, encoding)).name
    except LookupError:
        return href

    def escaped(match: re.Match[str]) -> str:
        return quote(match[0].encode(codec, "xmlcharrefreplace"), safe="")

    return path + mark + re.sub(r"[^\x00-\x7f]+", escaped, query)


def parse_typed(text: str) -> URL | None:
    """A URL as a person typed it, its password included. A bare host name means HTTPS."""
    text = text.strip()
    bare = not _SCHEME.match(text)
    try:
        url = URL(f"https://{text.removeprefix('//')}" if bare else text)
    except ValueError:
        return None
    if url.protocol not in ("http:", "https:"):
        return None
    if bare:
        local = url.hostname == "localhost" or is_ip_literal(url.hostname)
        # The URL parser would also accept "42", "notes", "/tmp/a.txt" and "me@example.org".
        typed_host = re.split(r"[/:?#]", text.removeprefix("//"))[0].lower()
        if url.username or (local and typed_host not in (url.hostname, "[")) or not typed_host:
            return None
        if not local and not re.fullmatch(r"[\w-]+(\.[\w-]+)+\.?", url.hostname):
            return None
        if local or url.port not in ("", "8443"):
            return URL(f"http://{text.removeprefix('//')}")
    return url


def is_ip_literal(hostname: str) -> bool:
    # The URL parser reads any host whose last label is a number as IPv4.
    return hostname.startswith("[") or hostname.rpartition(".")[2].isdigit()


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
    path, mark, query = normalise_escapes(url).partition("?")
    if ";" in path or "(" in path:
        start = path.index("/", 8)
        path = path[:start] + normalise_escapes(_PATH_SESSION.sub("", path[start:]))
    if not mark:
        return path
    query = "&".join(filterfalse(_NOISE_PARAMETER.fullmatch, query.split("&")))
    return f"{path}?{query}" if query else path


def hash64(data: bytes) -> int:
    """Signed, as the table's integers are."""
    return xxh3_64_intdigest(data) - (1 << 63)


def key_of(url: str) -> int:
    if may_have_noise(url):
        url = seen_form(url)
    return xxh3_64_intdigest(url.encode()) - (1 << 63)
