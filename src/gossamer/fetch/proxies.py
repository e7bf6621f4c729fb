"""Reaching a server through an HTTP or SOCKS5 proxy."""

import socket
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from gossamer.fetch.access import basic_authorization
from gossamer.fetch.no_proxy import is_exempt
from gossamer.model.reasons import FetchError, Reason
from gossamer.web.urls.parts import hostname_of, port_of

PROXY_SCHEMES = ("http", "socks5", "socks5h")


class Proxy(NamedTuple):
    """The address of a proxy, and the login that it needs."""

    scheme: str
    host: str
    port: int
    user: str | None  # this and the password are percent-encoded
    password: str | None

    @classmethod
    def parse(cls, text: str) -> "Proxy":
        parts = urlsplit(text if "://" in text else f"http://{text}")
        if parts.scheme not in PROXY_SCHEMES or not parts.hostname:
            raise ValueError
        port = parts.port or (80 if parts.scheme == "http" else 1080)
        return cls(
            scheme=parts.scheme,
            host=parts.hostname,
            port=port,
            user=parts.username,
            password=parts.password,
        )

    @property
    def hides_names(self) -> bool:
        """Whether the user wants no name to reach our own name server, as with Tor."""
        return self.scheme == "socks5h"

    def relays(self, url: str) -> bool:
        """Whether the proxy takes the request itself. Otherwise it gives us a tunnel."""
        return self.scheme == "http" and url.startswith("http:")

    def headers(self) -> dict[str, str]:
        """The headers to add to a request that it relays."""
        if self.user is None:
            return {}
        return {"Proxy-Authorization": basic_authorization(self.user, self.password or "")}

    async def tunnel(self, url: str, address: str, timeout: float) -> socket.socket:
        import python_socks
        from python_socks.async_.asyncio import Proxy as Tunnel

        kind = (
            python_socks.ProxyType.HTTP if self.scheme == "http" else python_socks.ProxyType.SOCKS5
        )
        user, password = self.user and unquote(self.user), self.password and unquote(self.password)
        target = address if self.scheme == "socks5" and address else hostname_of(url).strip("[]")
        try:
            tunnel = Tunnel(kind, self.host, self.port, user, password, rdns=True)
            return await tunnel.connect(target, port_of(url), timeout)
        except (python_socks.ProxyError, OSError, EOFError) as error:
            raise self.error(str(error) or "no answer") from None

    def error(self, detail: str) -> FetchError:
        return FetchError(Reason.PROXY, f"proxy {self.host}:{self.port}: {detail}", retry=True)


def proxy_for(url: str, proxies: Mapping[str, str]) -> Proxy | None:
    if not proxies or not (text := proxies.get(url.partition(":")[0]) or proxies.get("all")):
        return None
    return None if is_exempt(url, proxies.get("no", "")) else Proxy.parse(text)
