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
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import FloatLoader, Int8BinaryDumper

from gossamer.errors import Unavailable, UsageError
from gossamer.table.db.database import Database, Row, TableError

_WRITERS, _LAUNCHER = "hashtext(current_schema()), 1", "hashtext(current_schema()), 2"
_CONNECTING = {
    "application_name": "gossamer",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
# Every query is written for an index, but a new table's statistics would favour a scan.
_SESSION = "SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off; SET client_encoding = 'UTF8'"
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
_REFUSED = re.compile("password|does not exist|pg_hba|certificate|SSL was required|not permitted")
_CLOCK_SECONDS = 30.0


class Postgres(Database):
    """The Database of a cluster: one PostgreSQL connection, which is reopened if it is lost."""

    types = {
        "int": "bigint",
        "real": "double precision",
        "text": 'text COLLATE "C"',
        "blob": "bytea",
        "clustered": "",
    }

    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _CONNECTING | conninfo_to_dict(url)
            # Parts of a password that is not escaped would end up in messages, as a host or a database.
            if any("@" in str(self._options.get(part)) for part in ("host", "port", "dbname")):
                raise ValueError(url)
        except (psycopg.Error, ValueError):
            raise UsageError(
                "--table: expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any %, @ or / in the password escaped"
            ) from None
        self._depth = 0
        self._column_types: dict[str, dict[str, str]] = {}
        self._skew, self._skew_at = 0.0, float("-inf")
        self._connect()

    def rows(self, sql: str, *values: Any) -> list[Row]:
        if self._connection.closed and not self._depth:
            self._connect()
        try:
            cursor = self._cursor.execute(_numbered(sql), values or None, prepare=bool(values))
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
        self._depth = 1
        try:
            yield
            self.run("COMMIT")
        except BaseException:
            with suppress(psycopg.Error):
                self._connection.rollback()
            raise
        finally:
            self._depth = 0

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
        """Takes an advisory lock that is held until this connection closes."""
        return bool(self.value(f"SELECT pg_try_advisory_lock({_LAUNCHER})"))

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> None:
        try:
            self._connection = psycopg.connect(
                autocommit=True, cursor_factory=psycopg.RawCursor, **self._options
            )
            self._connection.prepared_max = 400
            self._connection.adapters.register_dumper(int, Int8BinaryDumper)
            self._connection.adapters.register_loader("numeric", FloatLoader)
            self._cursor = self._connection.execute(_SESSION)
        except psycopg.Error as error:
            cause = self._cause(error)
            if _REFUSED.search(cause) or not isinstance(error, psycopg.OperationalError):
                raise TableError(f"the table's server refuses us: {cause}") from None
            raise Unavailable(f"the table is unavailable: {cause}") from None

    def _begin(self, write: bool) -> None:
        while True:
            try:
                self.run(
                    _BEGIN_WRITING if write else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
                )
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
        if self._connection.closed or (error.sqlstate or "").startswith(("08", "57P", "25P03")):
            self._connection.close()
            return Unavailable(f"the table is unavailable: {self._cause(error)}")
        return TableError(f"the table: {self._cause(error)}")

    def _cause(self, error: psycopg.Error) -> str:
        return (
            str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        )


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
