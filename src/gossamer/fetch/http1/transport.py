"""Sends requests over HTTP/1.1, and reuses connections."""

import asyncio
import errno
import os
import ssl
import time
from collections.abc import Mapping
from typing import Any

from gossamer.fetch.bandwidth import Bandwidth
from gossamer.fetch.http1.connection import Connection
from gossamer.fetch.http1.reader import ResponseReader
from gossamer.fetch.http1.writer import request_bytes
from gossamer.fetch.proxies import Proxy, proxy_for
from gossamer.fetch.request import Request
from gossamer.fetch.response import Response
from gossamer.fetch.tls import TlsContexts
from gossamer.fetch.tls_errors import handshake_error
from gossamer.fetch.transport import HeadCheck, Throttle, Transport, Unreachable
from gossamer.model.reasons import FetchError, Reason
from gossamer.settings import Settings
from gossamer.units import format_duration
from gossamer.web.urls.parts import hostname_of, origin_of, port_of

_IDLE_SECONDS = 15.0


class Http1Transport(Transport):
    """The HTTP/1.1 transport, with a pool of idle connections for each origin and address."""

    def __init__(
        self,
        settings: Settings,
        proxies: Mapping[str, str],
        idle_limit: int,
        bandwidth: Bandwidth | None = None,
        bind: str = "",
    ) -> None:
        self._bind = bind
        self._bandwidth = bandwidth or Bandwidth()
        self._settings = settings
        self._tls = TlsContexts(settings)
        self._proxies = proxies
        self._idle_limit = idle_limit
        self._idle: dict[tuple[str, str], list[Connection]] = {}
        self._idle_count = 0
        self._busy: set[Connection] = set()

    async def send(
        self,
        request: Request,
        address: str,
        throttle: Throttle,
        *,
        check_head: HeadCheck | None = None,
        max_body: int | None = None,
    ) -> Response:
        url, pool = request.url, (origin_of(request.url), address)
        proxy = proxy_for(url, self._proxies) if self._proxies else None
        data = direct = request_bytes(request)
        if proxy and proxy.relays(url):
            data = request_bytes(request, proxy)
        if self._bandwidth.rate and (pause := self._bandwidth.spend(0)) > 0:
            await asyncio.sleep(pause)
        # A request that fails on an idle connection is sent again, so it must be repeatable.
        connection, connect = self._take_idle(pool) if request.repeatable else None, None
        while True:
            if connection is None:
                clock = time.monotonic()
                connection = await self._connect(url, address, proxy)
                connect = time.monotonic() - clock
            reader = ResponseReader(
                max_body or self._settings.max_body, check_head, has_body=request.method != "HEAD"
            )
            try:
                while wait := throttle.time_to_wait():
                    await asyncio.sleep(max(wait, 0.001))
                started, clock = time.time(), time.monotonic()
                self._busy.add(connection)
                answered = connection.exchange(data, reader)
                throttle.note_sent()
                await answered
                break
            except FetchError as error:
                # A server may close an idle connection just as we use it. That is not a failure.
                if connection.uses == 1 or error.verdict.reason != Reason.CONNECTION:
                    raise
            finally:
                self._busy.discard(connection)
                self._release(pool, connection, reader.done and reader.reusable)
            connection = None
        assert reader.head is not None
        if proxy and reader.head.status == 407:
            raise proxy.error("it wants a user name and password")
        return Response(
            head=reader.head,
            body=reader.body,
            truncation=reader.truncation,
            address="" if proxy else address,
            time=started,
            duration=time.monotonic() - clock,
            connect=connect,
            request=direct,
        )

    def check_timeouts(self, now: float) -> None:
        """One pass over all connections costs less than a timer for each."""
        for connection in self._busy:
            connection.check_time(now, self._settings.timeout, self._settings.max_fetch_time)
        while self._idle and next(iter(self._idle.values()))[-1].idle_since < now - _IDLE_SECONDS:
            self._close_oldest()

    def close(self) -> None:
        while self._idle:
            self._close_oldest()

    def _take_idle(self, pool: tuple[str, str]) -> Connection | None:
        while kept := self._idle.get(pool):
            connection = kept.pop()
            self._idle_count -= 1
            if not kept:
                del self._idle[pool]
            if connection.open:
                return connection
            self._keep_session(pool, connection)
        return None

    def _release(self, pool: tuple[str, str], connection: Connection, reusable: bool) -> None:
        if not (reusable and connection.open):
            self._keep_session(pool, connection)
            connection.close()
            return
        connection.idle_since = time.monotonic()
        self._idle.setdefault(pool, []).append(connection)
        self._idle_count += 1
        if self._idle_count > self._idle_limit:
            self._close_oldest()

    def _keep_session(self, pool: tuple[str, str], connection: Connection) -> None:
        if connection.tls:
            self._tls.for_url(f"{pool[0]}/").remember(connection.tls)

    def _close_oldest(self) -> None:
        for connection in self._idle.pop(next(iter(self._idle))):
            connection.close()
            self._idle_count -= 1

    async def _connect(self, url: str, address: str, proxy: Proxy | None) -> Connection:
        timeout = self._settings.timeout
        options: dict[str, Any] = {"host": address, "port": port_of(url)}
        if proxy and proxy.relays(url):
            options = {"host": proxy.host, "port": proxy.port}
        elif proxy:
            options = {"sock": await proxy.tunnel(url, address, timeout)}
        if self._bind and "sock" not in options:
            options["local_addr"] = (self._bind, 0)
        if url.startswith("https"):
            name = hostname_of(url).strip("[]").removesuffix(".")
            options |= {"ssl": self._tls.for_url(url), "server_hostname": name}
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(timeout):
                made = await loop.create_connection(lambda: Connection(self._bandwidth), **options)
        except (ssl.SSLError, UnicodeError) as error:
            raise handshake_error(error, insecure=self._tls.is_insecure(url)) from None
        except OSError as error:
            reason, detail = Reason.CONNECTION, os.strerror(error.errno or errno.ECONNRESET).lower()
            if isinstance(error, TimeoutError):
                reason, detail = Reason.TIMEOUT, f"no connection in {format_duration(timeout)}"
            raise (proxy.error(detail) if proxy else Unreachable(address, reason, detail)) from None
        return made[1]
