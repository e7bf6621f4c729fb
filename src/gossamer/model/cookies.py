"""The record of a cookie, which jars, browsers and saved states share."""

from typing import NamedTuple


class Cookie(NamedTuple):
    """One cookie, and where it may be sent."""

    name: str
    value: str
    domain: str
    path: str = "/"
    subdomains: bool = False
    secure: bool = False
    expires: float | None = None
    set_at: float | None = None  # the time of the response that set it
    given: bool = False  # the user gave it, or one that it has replaced
    http_only: bool = False  # scripts may neither read nor replace it

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now

    def is_for_host(self, hostname: str) -> bool:
        return hostname == self.domain or (self.subdomains and hostname.endswith(f".{self.domain}"))

    def is_for_path(self, path: str) -> bool:
        return path == self.path or path.startswith(self.path.removesuffix("/") + "/")
