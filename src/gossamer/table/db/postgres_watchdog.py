"""Watches one connection to PostgreSQL from a thread, for a hung server and for an idle transaction."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from gossamer.table.db.connection import TableError, TableUnavailable
from gossamer.table.db.postgres_server import Connection, Server

_TICK_SECONDS = 1.0
_SUSPECT_SECONDS = 4.0


class Watchdog:
    """Runs until its connection is closed.

    The kernel of a server that hangs still acknowledges packets, so no TCP timeout ends a query. If
    one takes long and the server does not take a new connection either, this breaks it off.
    """

    def __init__(self, server: Server, connection: Connection) -> None:
        self.pings = False  # so that an open transaction is not ended as idle
        self._server, self._connection = server, connection
        self._waiting_since: float | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting_since = time.monotonic()
        try:
            yield
        finally:
            self._waiting_since = None

    def _watch(self) -> None:
        checked_at = 0.0
        while not self._connection.closed:
            time.sleep(_TICK_SECONDS)
            with suppress(psycopg.Error, OSError, TableError):
                if (since := self._waiting_since) is None:
                    if self.pings:
                        self._connection.execute("SELECT 1")
                elif time.monotonic() - max(since, checked_at) > _SUSPECT_SECONDS:
                    if self._hangs() and self._waiting_since == since:
                        with socket.socket(fileno=os.dup(self._connection.fileno())) as stream:
                            stream.shutdown(socket.SHUT_RDWR)
                    checked_at = time.monotonic()

    def _hangs(self) -> bool:
        try:
            self._server.connect().close()
        except TableUnavailable as error:
            return not error.server_answered
        return False
