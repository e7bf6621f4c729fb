"""What kind of file a URL or a response is."""

import re
from functools import lru_cache

from gossamer.web.urls.parts import extension_of

HTML_TYPES = frozenset(("text/html", "application/xhtml+xml"))

_BULKY_EXTENSIONS = frozenset(
    "mp3 mp4 m4a m4v m4b aac flac ogg oga ogv opus wav wma aif aiff avi mkv mov mpg mpeg webm wmv flv 3gp"  # noqa: SIM905
    " zip tar gz tgz bz2 tbz2 xz txz zst 7z rar jar whl deb rpm apk msi iso img dmg vmdk qcow2 vhd vhdx".split()
)
_BULKY_TYPE = re.compile(
    r"audio/|video/|application/(?:x-)?(?:ogg|zip|gzip|tar|bzip2|xz|zstd|7z-compressed|vnd\.rar"
    r"|rar-compressed|zip-compressed|java-archive|iso9660-image|apple-diskimage)$"
)
_UNKNOWN_TYPES = frozenset(("", "unknown/unknown", "application/unknown", "*/*"))
_STARTS_AS_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*(?=<!doctype html|<html))?<(?:!--|!doctype|[a-z][a-z0-9]*[\s>/])",
    re.I,
)
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([^\s;,"']+)""", re.I)


def has_bulky_extension(url: str) -> bool:
    """Audio, video, an archive or a disk image, going by the path."""
    return extension_of(url).lower() in _BULKY_EXTENSIONS


def is_bulky_type(mime: str) -> bool:
    return _BULKY_TYPE.match(mime) is not None


def parse_content_type(value: str) -> tuple[str, str | None]:
    return _parse_content_type(value[-1000:] if "," in value else value[:1000])


@lru_cache(maxsize=256)
def _parse_content_type(value: str) -> tuple[str, str | None]:
    """The media type and charset. Of a repeated header the last counts, as in browsers."""
    types = [part.partition(";")[0].strip().lower() for part in value.split(",")]
    mime = next((name for name in reversed(types) if "/" in name and name != "*/*"), "")
    charsets = _CHARSET.findall(value)
    return mime if mime.isprintable() else "", charsets[-1] if charsets else None


def sniff(mime: str, body: bytes) -> str:
    """The declared type or, where the server gave none, what the first bytes show."""
    if mime not in _UNKNOWN_TYPES:
        return mime
    start = body[:1024]
    if _STARTS_AS_HTML.match(start):
        return "text/html"
    if start.lstrip().startswith(b"<?xml"):
        return "text/xml"
    if start.startswith(b"%PDF-"):
        return "application/pdf"
    return "application/octet-stream" if _NOT_TEXT.search(start) else "text/plain"


def may_be_html(mime: str) -> bool:
    return mime in HTML_TYPES or mime in _UNKNOWN_TYPES
