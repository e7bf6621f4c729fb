"""One connection to PostgreSQL, its transaction, and the statements that wait to be sent."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import psycopg
from psycopg.types.numeric import FloatLoader

from gossamer.table.db.connection import Conflict, Row, TableError, TableUnavailable
from gossamer.table.db.postgres_messages import MessageWriter, Statement
from gossamer.table.db.postgres_server import (
    Connection,
    Server,
    cause_of,
    is_outage,
    is_read_only,
    outage,
)
from gossamer.table.db.postgres_watchdog import Watchdog

# A server, a database or a role may have other defaults.
_SETTINGS = {
    # Every query is written for an index, but a new table's statistics would favour a scan.
    **dict.fromkeys(("jit", "enable_seqscan", "enable_bitmapscan"), "off"),
    "extra_float_digits": "3",  # below 1, a time or a score is rounded as it is read
    "array_nulls": "on",  # rows are sent as arrays
    # An upgrade or a copy takes as long as the crawl is large, and workers wait for it.
    **dict.fromkeys(
        ("statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"), "0"
    ),
}
_SET = (
    "SELECT set_config(name, value, {local}) FROM"
    f" unnest(ARRAY{list(_SETTINGS)}, ARRAY{list(_SETTINGS.values())}) settings(name, value)"
)
_SET_LOCALLY = _SET.format(local=True)
_READ_ONLY_SECONDS = 2.0


class Session:
    """Sends statements, and reopens the connection if it is lost.

    A pooler may give each transaction another session, so behind one we keep nothing in the session.
    """

    def __init__(self, server: Server, *, gives_up_on_hang: bool = False) -> None:
        self.server, self._gives_up_on_hang = server, gives_up_on_hang
        self._watchdog: Watchdog | None = None
        self.in_transaction = self.is_batching = False
        self._is_reading = self._has_begun = self._is_pooled = False
        self._unsent: list[Statement] = []
        self._connection: Connection | None = None
        self._connected_at = 0.0

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        """While statements are gathered, the list is empty until they are sent."""
        if self._connection is None:
            self.connect()
        is_first = not self._unsent or self._unsent[-1].sql == "COMMIT"
        if self._is_pooled and is_first and not self.in_transaction:
            self.send_later(_SET_LOCALLY)
        is_frequent = bool(values) or (self.is_batching and sql.startswith("SELECT"))
        self._unsent.append(statement := Statement(sql, values, [], is_frequent))
        if not self.is_batching:
            self._flush()
        return statement.rows

    def query_at_once(self, sql: str) -> list[Row]:
        """Runs a statement at once, before any that wait to be sent."""
        self._send([statement := Statement(sql, (), [])])
        return statement.rows

    def send_later(self, *statements: str) -> None:
        """These go with the next message."""
        self._unsent += [Statement(sql, (), []) for sql in statements]

    @contextmanager
    def batching(self) -> Iterator[None]:
        if self.is_batching:
            yield
            return
        if not self.in_transaction:
            self.connect()
        self.is_batching = True
        try:
            yield
        except BaseException:
            self._unsent = []
            raise
        finally:
            self.is_batching = False
        self._flush()

    @contextmanager
    def transaction(self, begin: str, *, is_reading: bool) -> Iterator[None]:
        """The transaction begins with its first query."""
        if not self.is_batching:
            self.connect()
        self.begin(begin)
        self.in_transaction, self._is_reading = True, is_reading
        try:
            yield
            # What was read stays true, even if the server has gone since.
            with suppress(*[TableUnavailable] * is_reading):
                self.query("COMMIT")
        except BaseException:
            self._roll_back()
            raise
        finally:
            self.in_transaction = self._is_reading = self._has_begun = False
            if self._watchdog:
                self._watchdog.pings = False

    def keep_transaction_alive(self) -> None:
        self._watchdog = self._watchdog or Watchdog(self.server, self.connect())
        self._watchdog.pings = True

    def begin(self, statement: str) -> None:
        self.send_later(statement, *[_SET_LOCALLY] * self._is_pooled)

    @contextmanager
    def copying(self, statement: str) -> Iterator[psycopg.Copy]:
        """Runs a COPY within a transaction."""
        self._flush()
        try:
            with self.connect().cursor().copy(statement) as copy:
                yield copy
        except psycopg.Error as error:
            raise self._failure(error) from None

    def connect(self) -> Connection:
        """A process that only reads gets no error from a demoted server, just old rows."""
        if connection := self._connection:
            if self._has_begun:
                return connection
            is_old = time.monotonic() - self._connected_at > _READ_ONLY_SECONDS
            if not (connection.closed or (is_old and is_read_only(connection))):
                return connection
            connection.close()
        connection = self._connection = self.server.connect()
        self._connected_at = time.monotonic()
        self._watchdog = Watchdog(self.server, connection) if self._gives_up_on_hang else None
        connection.adapters.register_loader("numeric", FloatLoader)
        # A pooler makes up the process id that it tells its client.
        is_direct = f"pg_backend_pid() = {connection.info.backend_pid}"
        try:
            self._cursor = connection.execute(f"{_SET.format(local=False)} WHERE {is_direct}")
        except psycopg.Error as error:
            failure = self._failure(error)
            connection.close()
            raise failure from None
        self._is_pooled = not self._cursor.rowcount
        self._writer = MessageWriter(connection, prepares=not self._is_pooled)
        return connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _flush(self) -> None:
        statements, self._unsent = self._unsent, []
        if statements:
            self._send(statements)
            self._has_begun = self.in_transaction

    def _send(self, statements: Sequence[Statement]) -> None:
        self.connect()
        try:
            message, results = self._writer.write(statements)
            with (
                self._watchdog.waiting()
                if self._gives_up_on_hang and self._watchdog
                else nullcontext()
            ):
                self._cursor.execute(message)
            for rows in results:
                if self._cursor.pgresult and self._cursor.pgresult.nfields:
                    rows += self._cursor.fetchall()
                self._cursor.nextset()
        except psycopg.Error as error:
            self._writer.forget_prepared()
            failure = self._failure(error)
            if not self.in_transaction:
                self._roll_back()
            raise failure from None

    def _roll_back(self) -> None:
        self._unsent = []
        if self._connection:
            with suppress(psycopg.Error):
                self._connection.rollback()

    def _failure(self, error: psycopg.Error) -> Exception:
        assert self._connection
        if isinstance(error, psycopg.errors.RaiseException):
            return Conflict()
        is_our_mistake = self._is_reading and isinstance(
            error, psycopg.errors.ReadOnlySqlTransaction
        )
        if self._connection.closed or (is_outage(error) and not is_our_mistake):
            # The next connection may lead to a new primary. We close without a rollback, so that a
            # pooler drops its own connection to this server too.
            self._connection.close()
            return outage(error, self.server.name)
        return TableError(f"{self.server.name}: {cause_of(error)}")
