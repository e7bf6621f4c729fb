"""Gives a URL its headers: the crawl's own, a hook's, cookies and credentials."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from gossamer.fetch.access import REDACTED, Login
from gossamer.fetch.request import Request, is_public
from gossamer.settings import Settings

HeaderHook = Callable[[str, dict[str, str]], Awaitable[dict[str, str]]]  # takes a URL and headers


class RequestBuilder:
    """Builds the GET requests of a crawl."""

    def __init__(self, settings: Settings, hook: HeaderHook | None = None) -> None:
        self._hook = hook
        self._headers = {
            "User-Agent": settings.agent,
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Language": "en-US,en;q=0.9,*;q=0.5",
            "Accept-Encoding": "gzip, deflate, br, zstd",
        }
        for line in settings.public_headers:
            name, _, value = line.partition(":")
            self._headers[name.title()] = value.strip()

    async def build(
        self,
        url: str,
        cookies: str,
        validators: Mapping[str, str],
        login: Login | None = None,
        referer: str = "",
    ) -> tuple[Request, Request | None]:
        """Returns the request and, if it carries credentials, a redacted copy for the archive."""
        headers, secret = self._headers.copy(), login.headers if login else {}
        if referer and "Referer" not in headers and "Referer" not in secret:
            headers["Referer"] = referer
        cookies, has_credentials = cookies and _as_received(cookies), login is not None
        if self._hook:
            edited = await self._hook(url, headers)
            headers = {name: value for name, value in edited.items() if is_public(name)}
            secret = secret | {name: value for name, value in edited.items() if name not in headers}
            has_credentials |= bool(secret)
            cookies = "; ".join(filter(None, (cookies, secret.pop("Cookie", ""))))
        for name, value in validators.items():
            headers[name] = _as_received(value)
        if cookies:
            secret = secret | {"Cookie": cookies}
        request = Request(url, headers | secret if secret else headers)
        if not has_credentials:
            return request, None
        return request, replace(request, headers=headers | dict.fromkeys(secret, REDACTED.decode()))


def _as_received(value: str) -> str:
    """Response headers are read as Latin-1, and their bytes must go back unchanged."""
    return value.encode("latin-1").decode(errors="surrogateescape")
