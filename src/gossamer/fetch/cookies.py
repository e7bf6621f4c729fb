"""The cookies of one site, by RFC 6265. They never leave the site, so no suffix list is needed."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gossamer.fetch.head import parse_http_date
from gossamer.web.urls.parts import hostname_of, path_of

_MOST_COOKIES = 180
_LONGEST_COOKIE = 4096
_LONGEST_HEADER = 32_000
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Cookie(NamedTuple):
    """One cookie, and where it may be sent."""

    name: str
    value: str
    domain: str
    path: str = "/"
    subdomains: bool = False
    secure: bool = False
    expires: float | None = None

    def is_for_host(self, hostname: str) -> bool:
        return hostname == self.domain or (self.subdomains and hostname.endswith(f".{self.domain}"))

    def is_for_path(self, path: str) -> bool:
        return path == self.path or path.startswith(self.path.removesuffix("/") + "/")


class CookieJar:
    """Stores the cookies that responses set, and chooses those for a request."""

    def __init__(self, cookies: Iterable[Cookie] = ()) -> None:
        self._cookies = {(c.domain, c.path, c.name): c for c in cookies}

    def cookies(self) -> list[Cookie]:
        return list(self._cookies.values())

    def header_for(self, url: str, now: float) -> str:
        if not self._cookies:
            return ""
        hostname, path = hostname_of(url), path_of(url).partition("?")[0]
        pairs, length = [], 0
        for cookie in sorted(self._cookies.values(), key=lambda cookie: -len(cookie.path)):
            if (
                cookie.is_for_host(hostname)
                and cookie.is_for_path(path)
                and (url.startswith("https") or not cookie.secure)
                and (cookie.expires is None or cookie.expires > now)
                and (length := length + len(cookie.name) + len(cookie.value)) < _LONGEST_HEADER
            ):
                pairs.append(f"{cookie.name}={cookie.value}" if cookie.name else cookie.value)
        return "; ".join(pairs)

    def receive(self, url: str, set_cookie: str, now: float) -> None:
        """`set_cookie` holds one header's value a line."""
        for line in set_cookie.split("\n"):
            if (cookie := _parse(line, url, now)) is None:
                continue
            identity = (cookie.domain, cookie.path, cookie.name)
            if cookie.expires is not None and cookie.expires <= now:
                self._cookies.pop(identity, None)
            else:
                self._cookies[identity] = cookie
            if len(self._cookies) > _MOST_COOKIES:
                del self._cookies[next(iter(self._cookies))]


def _parse(line: str, url: str, now: float) -> Cookie | None:
    pair, *rest = line.split(";")
    if not pair.strip() or len(pair) > _LONGEST_COOKIE or _CONTROL.search(line):
        return None
    name, value = pair.split("=", 1) if "=" in pair else ("", pair)
    attributes = {
        key.strip().lower(): text.strip()[:1024]
        for key, _, text in (a.partition("=") for a in rest)
    }
    if re.fullmatch(r"-?[0-9]{1,15}", attributes.get("max-age", "")):
        expires: float | None = now + int(attributes["max-age"])
    else:
        expires = parse_http_date(attributes["expires"]) if "expires" in attributes else None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = path_of(url).partition("?")[0].rpartition("/")[0] or "/"
    hostname, domain = hostname_of(url), attributes.get("domain", "").lstrip(".").lower()
    cookie = Cookie(
        name=name.strip(" \t"),
        value=value.strip(" \t"),
        domain=domain or hostname,
        path=path,
        subdomains=bool(domain),
        secure="secure" in attributes,
        expires=expires,
    )
    return cookie if cookie.is_for_host(hostname) else None
