"""The lock that keeps a second launcher out of a crawl in PostgreSQL."""

import threading
from contextlib import suppress

import psycopg

from gossamer.errors import GossamerError
from gossamer.table.db.postgres_server import Connection, Server, outage

# The transaction has no id and, between statements, no snapshot, so it does not hold vacuuming back.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0"
_TRY = "SELECT pg_try_advisory_xact_lock(hashtext(current_schema()), 2)"
_IS_READ_ONLY = (
    "SELECT current_setting('default_transaction_read_only')::bool OR pg_is_in_recovery()"
)
_CHECK_SECONDS = 1.0


class LauncherLock:
    """An advisory lock in a transaction that stays open, on a connection of its own.

    A pooler keeps a transaction in one session, and the server frees the lock however its holder
    ends. A restart or a failover frees it too, so a thread then takes it again.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._connection: Connection | None = None
        self._mutex, self._released = threading.Lock(), threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def take(self) -> bool:
        with self._mutex:
            is_held = self._connection is not None or self._try()
        if is_held and not self._keeper.is_alive():
            self._keeper.start()
        return is_held

    def release(self) -> None:
        self._released.set()
        # If the thread is waiting for a server that is down, it releases the lock when it is done.
        self._keeper.join(_CHECK_SECONDS)

    def _keep(self) -> None:
        while not self._released.wait(_CHECK_SECONDS):
            with self._mutex, suppress(GossamerError):
                if not self._is_on_primary():
                    self._drop()
                    self._try()
        if self._connection:
            # Unlike closing, this returns only when the next command can have the lock.
            with suppress(psycopg.Error):
                self._connection.rollback()
        self._drop()

    def _is_on_primary(self) -> bool:
        with suppress(psycopg.Error):
            return self._connection is not None and not _ask(self._connection, _IS_READ_ONLY)
        return False

    def _try(self) -> bool:
        connection = self._server.connect()
        connection.prepare_threshold = None
        try:
            connection.execute(_BEGIN)
            if is_taken := _ask(connection, _TRY):
                self._connection = connection
            return is_taken
        except psycopg.Error as error:
            raise outage(error) from None
        finally:
            if self._connection is None:
                connection.close()

    def _drop(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _ask(connection: Connection, question: str) -> bool:
    return connection.execute(question).fetchone() == (True,)
