"""The bytes of a request: as sent, and as archived."""

from collections.abc import Mapping
from typing import NamedTuple

from gossamer.fetch.access import REDACTED, Login
from gossamer.settings import Settings
from gossamer.web.urls import authority_of, path_of


class Request(NamedTuple):
    sent: bytes
    archived: bytes  # with no credential


class RequestWriter:
    def __init__(self, settings: Settings) -> None:
        headers = {
            "User-Agent": settings.agent,
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Encoding": "gzip, deflate, br, zstd",
        }
        for line in settings.public_headers:
            name, _, value = line.partition(":")
            headers[name.title()] = value.strip()
        self._common = _lines(headers)

    def write(
        self, url: str, cookies: str, extra: Mapping[str, str], login: Login | None = None
    ) -> Request:
        start = f"GET {path_of(url)} HTTP/1.1\r\nHost: {authority_of(url)}\r\n".encode()
        start += self._common
        # These are a server's own bytes, going back as they came.
        for name, value in extra.items():
            start += f"{name}: {value}\r\n".encode("latin-1")
        cookie = f"Cookie: {cookies}\r\n".encode("latin-1") if cookies else b""
        if login is None:
            return Request(plain := start + cookie + b"\r\n", plain)
        names = [*login.headers, *(["Cookie"] if cookies else [])]
        hidden = _lines(dict.fromkeys(names, REDACTED.decode()))
        return Request(start + _lines(login.headers) + cookie + b"\r\n", start + hidden + b"\r\n")


def _lines(headers: Mapping[str, str]) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
