"""The table in PostgreSQL. One advisory lock lets one writer in at a time, as in SQLite."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any

import msgspec
import psycopg
from psycopg.types.numeric import FloatLoader, Int8BinaryDumper

from gossamer.table.db.database import Database, Row, TableError
from gossamer.table.db.postgres_lock import LauncherLock
from gossamer.table.db.postgres_server import Server, cause_of, is_outage, is_read_only, outage

_WRITERS = "hashtext(current_schema()), 1"
# Every query is written for an index, but a new table's statistics would favour a scan.
_SET_PLANNER = "SELECT set_config(name, 'off', {local}) FROM unnest(ARRAY['jit', 'enable_seqscan', 'enable_bitmapscan']) name"
_SET_PLANNER_LOCALLY = _SET_PLANNER.format(local=True)
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A frozen writer must not hold all others up.
_BEGIN_WRITING = (
    "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'; SET LOCAL lock_timeout = '1s';"
    f" SELECT pg_advisory_xact_lock({_WRITERS}); SET LOCAL lock_timeout = 0"
)
# That timeout misses a writer that froze in the middle of a statement.
_END_FROZEN_WRITER = (
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
    " WHERE locktype = 'advisory' AND granted AND classid = hashtext(current_schema())::oid AND objid = 1"
    " AND datname = current_database() AND usename = current_user AND application_name = 'gossamer'"
    " AND wait_event LIKE 'Client%' AND state_change < clock_timestamp() - interval '3s'"
)
_CLOCK_SECONDS = 30.0
_READ_ONLY_SECONDS = 2.0


class Postgres(Database):
    """The Database of a cluster: one PostgreSQL connection, which is reopened if it is lost.

    A pooler may give each transaction another session, so behind one we keep nothing in the session.
    """

    types = {
        "int": "bigint",
        "real": "double precision",
        "text": 'text COLLATE "C"',
        "blob": "bytea",
        "clustered": "",
    }

    def __init__(self, url: str) -> None:
        self._server = Server(url)
        self._launcher_lock: LauncherLock | None = None
        self._depth, self._is_reading = 0, False
        self._column_types: dict[str, dict[str, str]] = {}
        self._skew, self._skew_at = 0.0, float("-inf")
        self._connect()

    def rows(self, sql: str, *values: Any) -> list[Row]:
        if not self._depth:
            self._reconnect_if_needed()
        try:
            cursor = self._cursor
            if self._is_pooled and values and not self._depth:
                # A pipeline is one transaction and one round trip.
                with self._connection.pipeline():
                    self._connection.execute(_SET_PLANNER_LOCALLY)
                    cursor.execute(_numbered(sql), values)
            else:
                cursor.execute(_numbered(sql), values or None, prepare=bool(values))
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []
        except psycopg.errors.LockNotAvailable:
            raise
        except psycopg.Error as error:
            raise self._failure(error) from None

    def among(self, sql: str, members: Sequence[Any], *values: Any) -> list[Row]:
        if not members:
            return []
        kind = "text" if isinstance(members[0], str) else "bigint"
        return self.rows(
            f"{sql.removesuffix('IN')}= ANY(?::{kind}[])", *values, _array(members, kind)
        )

    def insert(self, into: str, rows: Sequence[Row], on_conflict: str = "DO NOTHING") -> None:
        if not rows:
            return
        table, *columns = re.findall(r"\w+", into)
        kinds = [self._types_of(table)[column] for column in columns]
        arrays = ", ".join(f"?::{kind}[]" for kind in kinds)
        self.run(
            f"INSERT INTO {into} SELECT * FROM unnest({arrays}) ON CONFLICT {on_conflict}",
            *map(_array, zip(*rows, strict=True), kinds),
        )

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        if self._depth:
            yield
            return
        self._begin(write)
        self._depth, self._is_reading = 1, not write
        try:
            yield
            self.run("COMMIT")
        except BaseException:
            with suppress(psycopg.Error):
                self._connection.rollback()
            raise
        finally:
            self._depth, self._is_reading = 0, False

    def stream(self, sql: str) -> Iterator[list[Row]]:
        self.run(f"DECLARE batches NO SCROLL CURSOR FOR {sql}")
        while rows := self.rows("FETCH 5000 FROM batches"):
            yield rows
        self.run("CLOSE batches")

    def has_table(self, name: str) -> bool:
        return bool(
            self.rows(
                "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?",
                name,
            )
        )

    def columns_of(self, table: str) -> list[str]:
        self._column_types.pop(table, None)
        return list(self._types_of(table))

    def on_change(self, table: str, when: str, statement: str) -> None:
        body = f"BEGIN IF {when} THEN {statement}; END IF; RETURN NULL; END"
        self.run(
            f"CREATE FUNCTION {table}_changed() RETURNS trigger LANGUAGE plpgsql AS $${body}$$"
        )
        self.run(
            f"CREATE TRIGGER {table}_changed AFTER UPDATE OF checkpoint OR DELETE ON {table}"
            f" FOR EACH ROW EXECUTE FUNCTION {table}_changed()"
        )

    def drop_on_change(self, table: str) -> None:
        self.run(f"DROP FUNCTION {table}_changed() CASCADE")

    def now(self) -> float:
        if time.monotonic() - self._skew_at > _CLOCK_SECONDS:
            before = time.monotonic()
            server = self.value("SELECT extract(epoch FROM clock_timestamp())")
            self._skew = server - (after := time.monotonic())
            # A slow answer gives a poor reading, so the next call takes another.
            self._skew_at = after if after - before < 0.5 else self._skew_at
        return time.monotonic() + self._skew

    def become_launcher(self) -> bool:
        """Takes a lock that is held until `close`."""
        lock = self._launcher_lock or LauncherLock(self._server)
        if is_held := lock.take():
            self._launcher_lock = lock
        return is_held

    def disconnect(self) -> None:
        self._connection.close()

    def close(self) -> None:
        self.disconnect()
        if self._launcher_lock:
            self._launcher_lock.release()
            self._launcher_lock = None

    def _reconnect_if_needed(self) -> None:
        """A process that only reads gets no error from a demoted server, just old rows."""
        connection = self._connection
        if (
            not connection.closed
            and time.monotonic() - self._connected_at > _READ_ONLY_SECONDS
            and is_read_only(connection)
        ):
            connection.close()
        if connection.closed:
            self._connect()

    def _connect(self) -> None:
        connection = self._connection = self._server.connect()
        self._connected_at = time.monotonic()
        connection.adapters.register_dumper(int, Int8BinaryDumper)
        connection.adapters.register_loader("numeric", FloatLoader)
        # A pooler makes up the process id that it tells its client.
        is_direct = f"pg_backend_pid() = {connection.info.backend_pid}"
        try:
            self._cursor = connection.execute(
                f"{_SET_PLANNER.format(local=False)} WHERE {is_direct}"
            )
        except psycopg.Error as error:
            failure = self._failure(error)
            connection.close()
            raise failure from None
        self._is_pooled = not self._cursor.rowcount
        if self._is_pooled:
            connection.prepare_threshold = None
        connection.prepared_max = 400

    def _begin(self, write: bool) -> None:
        self._reconnect_if_needed()
        begin = _BEGIN_WRITING if write else _BEGIN_READING
        while True:
            try:
                self.run(f"{begin}; {_SET_PLANNER_LOCALLY}" if self._is_pooled else begin)
                return
            except psycopg.errors.LockNotAvailable:
                self.run("ROLLBACK")
                self.run(_END_FROZEN_WRITER)

    def _types_of(self, table: str) -> dict[str, str]:
        if table not in self._column_types:
            sql = "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
            self._column_types[table] = dict(self.rows(sql, table))
        return self._column_types[table]

    def _failure(self, error: psycopg.Error) -> Exception:
        is_our_mistake = self._is_reading and isinstance(
            error, psycopg.errors.ReadOnlySqlTransaction
        )
        if self._connection.closed or (is_outage(error) and not is_our_mistake):
            # The next connection may lead to a new primary. We close without a rollback, so that a
            # pooler drops its own connection to this server too.
            self._connection.close()
            return outage(error)
        return TableError(f"the table: {cause_of(error)}")


@lru_cache(maxsize=500)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def _array(values: Sequence[Any], kind: str) -> str:
    """Formats an array literal through JSON, which is nearly the same and much faster."""
    if kind == "bytea":
        return "{" + ",".join(["NULL" if v is None else f'"\\\\x{v.hex()}"' for v in values]) + "}"
    text = msgspec.json.encode(values).decode()[1:-1]
    if "\\" in text:
        text = ",".join(["NULL" if v is None else _quoted(v) for v in values])
    return f"{{{text}}}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\0", "\ufffd") + '"'
