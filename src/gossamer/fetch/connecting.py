"""Opens connections for every protocol: directly or through a proxy, with or without TLS."""

import asyncio
import errno
import os
import ssl
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from gossamer.fetch.bandwidth import Bandwidth
from gossamer.fetch.proxies import Proxy
from gossamer.fetch.tls import TlsContexts
from gossamer.fetch.tls_errors import handshake_error
from gossamer.fetch.transport import Unreachable
from gossamer.model.reasons import Reason
from gossamer.settings import Settings
from gossamer.units import format_duration
from gossamer.web.urls.parts import hostname_of, port_of

IDLE_SECONDS = 15.0
Pool = tuple[str, str]  # an origin and an address


class BaseConnection(asyncio.Protocol):
    """A connection to a server, which reads no faster than the bandwidth limit allows."""

    def __init__(self, bandwidth: Bandwidth) -> None:
        self.open = True
        self._bandwidth = bandwidth

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.tls: ssl.SSLObject | None = transport.get_extra_info("ssl_object")

    def close(self) -> None:
        self.open = False
        self.transport.abort()

    def _pause_after(self, size: int) -> float:
        """Counts bytes that were read, and returns the seconds for which reading now stops."""
        if (pause := self._bandwidth.spend(size)) <= 0:
            return 0.0
        self.transport.pause_reading()
        asyncio.get_running_loop().call_later(pause, self._resume)
        return pause

    def _resume(self) -> None:
        if self.open and not self.transport.is_closing():
            self.transport.resume_reading()


AnyConnection = TypeVar("AnyConnection", bound=BaseConnection)


class Connector:
    """Makes a worker's connections, and keeps their TLS sessions."""

    def __init__(
        self, settings: Settings, proxies: Mapping[str, str], bandwidth: Bandwidth, bind: str
    ) -> None:
        self.proxies, self.bandwidth = proxies, bandwidth
        self._timeout, self._bind = settings.timeout, bind
        self._tls = TlsContexts(settings)

    async def connect(
        self,
        make: Callable[[Bandwidth], AnyConnection],
        url: str,
        address: str,
        proxy: Proxy | None,
        offer: tuple[str, ...] = (),
    ) -> AnyConnection:
        """`offer` names the protocols, if not just HTTP/1.1. No proxy relays those, so they tunnel."""
        timeout = self._timeout
        options: dict[str, Any] = {"host": address, "port": port_of(url)}
        if proxy and proxy.relays(url) and not offer:
            options = {"host": proxy.host, "port": proxy.port}
        elif proxy:
            options = {"sock": await proxy.tunnel(url, address, timeout)}
        if self._bind and "sock" not in options:
            options["local_addr"] = (self._bind, 0)
        connection = make(self.bandwidth)
        try:
            async with asyncio.timeout(timeout):
                await self._open(connection, url, offer, options)
        except (ssl.SSLError, UnicodeError) as error:
            raise handshake_error(error, insecure=self._tls.is_insecure(url)) from None
        except OSError as error:
            reason, detail = Reason.CONNECTION, os.strerror(error.errno or errno.ECONNRESET).lower()
            if isinstance(error, TimeoutError):
                reason, detail = Reason.TIMEOUT, f"no connection in {format_duration(timeout)}"
            raise (proxy.error(detail) if proxy else Unreachable(address, reason, detail)) from None
        return connection

    async def _open(
        self, connection: BaseConnection, url: str, offer: tuple[str, ...], options: dict[str, Any]
    ) -> None:
        loop = asyncio.get_running_loop()
        if not url.startswith("https"):
            await loop.create_connection(lambda: connection, **options)
            return
        name = hostname_of(url).strip("[]").removesuffix(".")
        layer = self._tls.for_url(url).layer(connection, name, offer)
        socket = None
        try:
            socket, _ = await loop.create_connection(lambda: layer, **options)
            await layer.handshake
        except BaseException:
            layer.handshake.cancel()
            if socket:
                socket.abort()
            raise

    def keep_session(self, pool: Pool, connection: BaseConnection) -> None:
        if connection.tls:
            self._tls.for_url(f"{pool[0]}/").remember(connection.tls)
