"""Keeps a tab's cookies and the crawl's in step."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Error

from gossamer.model.cookies import Cookie
from gossamer.render.interface import Network


class TabCookies:
    """Shows the crawl's cookies to scripts, and reports those that scripts change.

    The crawl's jar decides what is sent. The tab's copy is only for `document.cookie`.
    """

    def __init__(self, session: CDPSession) -> None:
        self._session = session
        self._held: dict[tuple[str, str, str], dict[str, Any]] = {}  # as last read from the tab
        self._lock = asyncio.Lock()

    def may_have_changed(self, header: str) -> bool:
        """`header` is the Cookie header that the browser would have sent with a request."""
        held = {f"{cookie['name']}={cookie['value']}" for cookie in self._held.values()}
        return held != set(filter(None, header.split("; ")))

    async def report(self, network: Network) -> None:
        async with self._lock:
            await self._report(network)

    async def load(self, network: Network, url: str, *, scripts_have_run: bool) -> None:
        async with self._lock:
            if scripts_have_run:
                await self._report(network)
            now = time.time()
            wanted = [_for_browser(c) for c in network.cookies(url) if not c.has_expired(now)]
            values = {_identity(cookie): cookie["value"] for cookie in wanted}
            if values == {identity: cookie["value"] for identity, cookie in self._held.items()}:
                return
            for domain, path, name in self._held.keys() - values.keys():
                await self._session.send(
                    "Network.deleteCookies", {"name": name, "domain": domain, "path": path}
                )
            # One by one, as the browser refuses a whole list for one cookie that it dislikes.
            await asyncio.gather(
                *(
                    self._set(cookie)
                    for cookie in wanted
                    if self._held.get(_identity(cookie), {}).get("value") != cookie["value"]
                )
            )
            self._held = await self._read()

    async def _set(self, cookie: dict[str, Any]) -> None:
        with suppress(Error):
            await self._session.send("Network.setCookie", cookie)

    async def _read(self) -> dict[tuple[str, str, str], dict[str, Any]]:
        found = await self._session.send("Network.getAllCookies")
        return {_identity(cookie): cookie for cookie in found["cookies"]}

    async def _report(self, network: Network) -> None:
        before, self._held = self._held, await self._read()
        for identity, cookie in self._held.items():
            if before.get(identity, {}).get("value") != cookie["value"]:
                network.set_cookies(*_as_header(cookie))
        for identity in before.keys() - self._held.keys():
            network.set_cookies(*_as_header(before[identity] | {"expires": 0}))


def _identity(cookie: dict[str, Any]) -> tuple[str, str, str]:
    return cookie["domain"], cookie["path"], cookie["name"]


def _for_browser(cookie: Cookie) -> dict[str, Any]:
    return {
        "name": _as_text(cookie.name),
        "value": _as_text(cookie.value),
        "domain": f".{cookie.domain}" if cookie.subdomains else cookie.domain,
        "path": cookie.path,
        "secure": cookie.secure,
    }


def _as_text(header: str) -> str:
    """The crawl holds a header's bytes as Latin-1, and browsers read a cookie's as UTF-8."""
    return header.encode("latin-1").decode(errors="replace")


def _as_header(cookie: dict[str, Any]) -> tuple[str, str]:
    """A URL, and the Set-Cookie header with which it would set this cookie."""
    parts = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
    if cookie["domain"].startswith("."):
        parts.append(f"Domain={cookie['domain']}")
    if cookie["secure"]:
        parts.append("Secure")
    if cookie["expires"] >= 0:
        parts.append(f"Max-Age={round(cookie['expires'] - time.time())}")
    scheme = "https" if cookie["secure"] else "http"
    header = "; ".join(parts).encode(errors="replace").decode("latin-1")
    return f"{scheme}://{cookie['domain'].lstrip('.')}/", header
