"""Fetches one URL from an address that the caller has vetted, reusing connections."""

import asyncio
import errno
import os
import ssl
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Protocol

from gossamer.fetch.bandwidth import Bandwidth
from gossamer.fetch.head import Head
from gossamer.fetch.http1.connection import Connection
from gossamer.fetch.http1.reader import ResponseReader
from gossamer.fetch.proxies import Proxy, proxy_for
from gossamer.fetch.response import Response
from gossamer.fetch.tls import ResumingContext, tls_context
from gossamer.model.reasons import FetchError, Reason
from gossamer.settings import Settings
from gossamer.units import format_duration
from gossamer.web.urls.parts import hostname_of, origin_of, port_of

_IDLE_SECONDS = 15.0


class Unreachable(FetchError):
    """No connection was made, so another of the host's addresses is worth a try."""


class Turn(Protocol):
    def time_to_wait(self) -> float:
        """Asked just before a request is written, as connecting takes time."""

    def note_sent(self) -> None:
        """Told just after, as a busy machine can stall a process between the two."""


class Http1Transport:
    def __init__(
        self, settings: Settings, proxies: Mapping[str, str], idle_limit: int, bind: str = ""
    ) -> None:
        self._bind = bind
        self.bandwidth = Bandwidth()
        self._settings = settings
        self._proxies = proxies
        self._idle_limit = idle_limit
        self._idle: dict[tuple[str, str], list[Connection]] = {}
        self._idle_count = 0
        self._busy: set[Connection] = set()

    async def fetch(
        self,
        url: str,
        address: str,
        request: bytes,
        turn: Turn,
        inspect: Callable[[Head], None] | None = None,
        max_body: int | None = None,
    ) -> Response:
        place = (origin_of(url), address)
        proxy = proxy_for(url, self._proxies) if self._proxies else None
        if proxy and proxy.relays(url):
            request = proxy.address_to(request, place[0])
        if self.bandwidth.rate and (pause := self.bandwidth.spend(0)) > 0:
            await asyncio.sleep(pause)
        connection, connect = self._take_idle(place), None
        while True:
            if connection is None:
                clock = time.monotonic()
                connection = await self._connect(url, address, proxy)
                connect = time.monotonic() - clock
            reader = ResponseReader(max_body or self._settings.max_body, inspect)
            try:
                while wait := turn.time_to_wait():
                    await asyncio.sleep(max(wait, 0.001))
                started, clock = time.time(), time.monotonic()
                self._busy.add(connection)
                answered = connection.exchange(request, reader)
                turn.note_sent()
                await answered
                break
            except FetchError as error:
                # A server may close a kept connection just as we use it. That is no failure.
                if connection.uses == 1 or error.verdict.reason != Reason.CONNECTION:
                    raise
            finally:
                self._busy.discard(connection)
                self._put_away(place, connection, reader.done and reader.reusable)
            connection = None
        assert reader.head is not None
        if proxy and reader.head.status == 407:
            raise proxy.error("it wants a user name and password")
        duration = time.monotonic() - clock
        peer = "" if proxy else address
        return Response(
            reader.head, reader.body, reader.truncation, peer, started, duration, connect
        )

    def sweep(self, now: float) -> None:
        """Enforces the time limits. One pass over all costs less than a timer for each."""
        for connection in self._busy:
            connection.check_time(now, self._settings.timeout, self._settings.max_fetch_time)
        while self._idle and next(iter(self._idle.values()))[-1].idle_since < now - _IDLE_SECONDS:
            self._close_oldest()

    def close(self) -> None:
        while self._idle:
            self._close_oldest()

    def _take_idle(self, place: tuple[str, str]) -> Connection | None:
        while kept := self._idle.get(place):
            connection = kept.pop()
            self._idle_count -= 1
            if not kept:
                del self._idle[place]
            if connection.open:
                return connection
            self._keep_session(connection)
        return None

    def _put_away(self, place: tuple[str, str], connection: Connection, reusable: bool) -> None:
        if not (reusable and connection.open):
            self._keep_session(connection)
            connection.close()
            return
        connection.idle_since = time.monotonic()
        self._idle.setdefault(place, []).append(connection)
        self._idle_count += 1
        if self._idle_count > self._idle_limit:
            self._close_oldest()

    def _keep_session(self, connection: Connection) -> None:
        if connection.tls:
            self._tls.remember(connection.tls)

    def _close_oldest(self) -> None:
        for connection in self._idle.pop(next(iter(self._idle))):
            connection.close()
            self._idle_count -= 1

    @cached_property
    def _tls(self) -> ResumingContext:
        return tls_context(self._settings)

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
            options |= {"ssl": self._tls, "server_hostname": name}
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(timeout):
                made = await loop.create_connection(lambda: Connection(self.bandwidth), **options)
        except ssl.SSLCertVerificationError as error:
            hint = "--ca-file adds an authority, --insecure skips the check"
            raise FetchError(Reason.TLS, f"{error.verify_message}; {hint}") from None
        except (ssl.SSLError, UnicodeError) as error:
            cause = (getattr(error, "reason", None) or str(error)).lower().replace("_", " ")
            raise FetchError(Reason.TLS, f"the handshake failed: {cause}", retry=True) from None
        except OSError as error:
            reason, detail = Reason.CONNECTION, os.strerror(error.errno or errno.ECONNRESET).lower()
            if isinstance(error, TimeoutError):
                reason, detail = Reason.TIMEOUT, f"no connection in {format_duration(timeout)}"
            raise (
                proxy.error(detail) if proxy else Unreachable(reason, detail, retry=True)
            ) from None
        return made[1]
