"""The bytes of a request: as sent, and as archived."""

import re
from collections.abc import Callable, Mapping

import msgspec

from gossamer.fetch.access import REDACTED, Login
from gossamer.settings import Settings
from gossamer.web.urls.parts import authority_of, path_of

_HEADER = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:[ \t]*([^\x00-\x08\x0a-\x1f\x7f]*)", re.A)
_PUBLIC = re.compile(r"accept(-.*)?|user-agent|from|referer|dnt|cache-control|pragma|sec-.*", re.I)
_OURS = ("host", "content-length", "transfer-encoding", "connection", "proxy-authorization")

Edit = Callable[[str, dict[str, str]], dict[str, str]]  # takes a URL and its headers


class Request(msgspec.Struct, gc=False):
    sent: bytes
    archived: bytes  # with no credential


def parse_header(line: str) -> tuple[str, str]:
    if not (match := _HEADER.fullmatch(line)) or re.search("[\ud800-\udfff]", line):
        raise ValueError('expected one line such as "Name: value"')
    if match[1].lower() in _OURS:
        raise ValueError(f"{match[1]} is set by Gossamer itself")
    return match[1], match[2].strip()


def is_public(name: str) -> bool:
    """Any other header may be a key of some kind, and is treated as one."""
    return _PUBLIC.fullmatch(name) is not None


class RequestWriter:
    def __init__(self, settings: Settings, edit: Edit | None = None) -> None:
        self._headers = {
            "User-Agent": settings.agent,
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Encoding": "gzip, deflate, br, zstd",
        }
        for line in settings.public_headers:
            name, _, value = line.partition(":")
            self._headers[name.title()] = value.strip()
        self._common, self._edit = _lines(self._headers), edit

    def write(
        self, url: str, cookies: str, extra: Mapping[str, str], login: Login | None = None
    ) -> Request:
        start = f"GET {path_of(url)} HTTP/1.1\r\nHost: {authority_of(url)}\r\n".encode()
        secret = login.headers if login else {}
        if self._edit:
            edited = self._edit(url, dict(self._headers))
            start += _lines({name: value for name, value in edited.items() if is_public(name)})
            secret = secret | {name: value for name, value in edited.items() if not is_public(name)}
            if "Cookie" in secret:
                cookies = "; ".join(
                    filter(None, (cookies, secret.pop("Cookie").encode().decode("latin-1")))
                )
                login = Login()
        else:
            start += self._common
        # These are a server's own bytes, going back as they came.
        for name, value in extra.items():
            start += f"{name}: {value}\r\n".encode("latin-1")
        cookie = f"Cookie: {cookies}\r\n".encode("latin-1") if cookies else b""
        if login is None and not secret:
            return Request(plain := start + cookie + b"\r\n", plain)
        names = [*secret, *(["Cookie"] if cookies else [])]
        hidden = _lines(dict.fromkeys(names, REDACTED.decode()))
        return Request(start + _lines(secret) + cookie + b"\r\n", start + hidden + b"\r\n")


def _lines(headers: Mapping[str, str]) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
