"""One connection to a server, carrying one request at a time."""

import asyncio
import ssl
import time
from typing import cast

from gossamer.fetch.bandwidth import Bandwidth
from gossamer.fetch.http1.reader import ResponseReader
from gossamer.fetch.response import TruncationKind
from gossamer.model.reasons import FetchError, Reason
from gossamer.units import format_duration

_SLOWEST = 1024  # a response that brings fewer bytes within --timeout is given up


class Connection(asyncio.Protocol):
    """Writes a request to a socket, and feeds the bytes that arrive to a response reader."""

    def __init__(self, bandwidth: Bandwidth) -> None:
        self.open = True
        self.uses = 0
        self.idle_since = 0.0
        self._bandwidth = bandwidth
        self._reader: ResponseReader | None = None
        self._done: asyncio.Future[None] | None = None
        self._started = self._progress_at = 0.0
        self._progress = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.tls: ssl.SSLObject | None = transport.get_extra_info("ssl_object")

    def exchange(self, request: bytes, reader: ResponseReader) -> asyncio.Future[None]:
        self.uses += 1
        self._reader, self._done = reader, asyncio.get_running_loop().create_future()
        done = self._done
        self._started = self._progress_at = time.monotonic()
        self._progress = 0
        if self.open and not self.transport.is_closing():
            self.transport.write(request)
        else:
            self.connection_lost(None)
        return done

    def data_received(self, data: bytes) -> None:
        if self._reader is None:
            self.close()  # these bytes answer no request, and would corrupt the next response
            return
        if self._bandwidth.rate and (pause := self._bandwidth.spend(len(data))) > 0:
            # Our own pause is not the server's slowness.
            self._started += pause
            self._progress_at = time.monotonic() + pause
            self._progress = self._reader.received + len(data)
            self.transport.pause_reading()
            asyncio.get_running_loop().call_later(pause, self._resume)
        try:
            if self._reader.feed(data):
                self._finish(None)
        except Exception as error:
            self._finish(error)

    def connection_lost(self, exc: Exception | None) -> None:
        self.open = False
        if self._reader is not None:
            try:
                self._reader.close(cleanly=exc is None)
                self._finish(None)
            except FetchError as error:
                self._finish(error)

    def check_time(self, now: float, timeout: float, longest: float) -> None:
        if (reader := self._reader) is None:
            return
        if reader.received - self._progress >= _SLOWEST:
            self._progress, self._progress_at = reader.received, now
        if now - self._started > longest:
            detail, retry = f"unfinished after --max-fetch-time {format_duration(longest)}", False
        elif now - self._progress_at <= timeout:
            return
        elif reader.received:
            detail, retry = f"under 1 kB came in {format_duration(timeout)}", False
        else:
            detail, retry = f"no reply in {format_duration(timeout)}", True
        if reader.head is None:
            self._finish(FetchError(Reason.TIMEOUT, detail, retry=retry))
        else:
            reader.stop(TruncationKind.TIME, detail, has_stalled=now - self._started <= longest)
            self._finish(None)

    def close(self) -> None:
        self.open = False
        self.transport.abort()

    def _resume(self) -> None:
        if self.open and not self.transport.is_closing():
            self.transport.resume_reading()

    def _finish(self, error: Exception | None) -> None:
        done, self._reader, self._done = self._done, None, None
        if done is not None and not done.done():
            if error is None:
                done.set_result(None)
            else:
                done.set_exception(error)
