"""Connects to PostgreSQL, and tells an outage, which may pass, from a refusal."""

import re
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from gossamer.errors import UsageError
from gossamer.table.db.connection import Row, TableError, TableUnavailable

Connection = psycopg.Connection[Row]

_DEFAULTS = {
    "application_name": "gossamer",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
# An error in connecting has no SQLSTATE.
_REFUSED = re.compile(
    "password|authentication failed|does not exist|no such (database|user)|pg_hba|certificate"
    "|SSL (was )?required|not permitted|permission denied|unsupported startup parameter"
)
_WHOLE = "the table"
_READ_ONLY = "25006"
_OUTAGES = (
    "08",  # a lost connection, or a pooler that has no server
    _READ_ONLY,
    "25P03",  # the server ended a transaction that was idle for too long
    "40",  # a conflict with recovery, or with another transaction
    "53300",  # too many connections
    "57P",  # the server is shutting down, or starting
)


class Server:
    """The PostgreSQL server that a URL names or, of several, the one that takes writes."""

    def __init__(self, url: str, name: str = _WHOLE, first: "Server | None" = None) -> None:
        """A URL without a password gets that of `first`, if it is for the same user."""
        self.name = name
        try:
            given = conninfo_to_dict(url)
            # Parts of a password that is not escaped would end up in messages, as a host or a database.
            if any("@" in str(given.get(part)) for part in ("host", "port", "dbname")):
                raise ValueError(url)
        except (psycopg.Error, ValueError):
            raise UsageError(
                f"{'--table' if name == _WHOLE else name}: expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any %, @ or / in the password escaped"
            ) from None
        self._options: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "UTF8"}
        if (
            first
            and "password" in first._options
            and first._options.get("user") == given.get("user")
        ):
            self._options.setdefault("password", first._options["password"])

    def connect(self) -> Connection:
        if "," in self._options.get("host", ""):
            # While there is no primary, any of them can still answer a query.
            with suppress(TableUnavailable):
                return _connect({"target_session_attrs": "read-write"} | self._options, self.name)
        return _connect(self._options, self.name)


def _connect(options: dict[str, Any], name: str) -> Connection:
    try:
        return psycopg.connect(
            autocommit=True, cursor_factory=psycopg.RawCursor, prepare_threshold=None, **options
        )
    except psycopg.Error as error:
        cause = cause_of(error)
        if _REFUSED.search(cause) or not isinstance(error, psycopg.OperationalError):
            raise TableError(f"{name}'s server refuses us: {cause}") from None
        raise outage(error, name) from None


def is_read_only(connection: Connection) -> bool:
    """From version 14, the server reports this without being asked."""
    reported = connection.pgconn.parameter_status
    return b"on" in (reported(b"in_hot_standby"), reported(b"default_transaction_read_only"))


def is_outage(error: psycopg.Error) -> bool:
    return (error.sqlstate or "").startswith(_OUTAGES)


def outage(error: psycopg.Error, name: str = _WHOLE) -> TableUnavailable:
    cause = (
        "its server is read-only; wait for a failover to end, or name the primary in --table"
        if error.sqlstate == _READ_ONLY
        else cause_of(error)
    )
    failure = TableUnavailable(f"{name} is unavailable: {cause}")
    failure.server_answered = bool(error.sqlstate) or "FATAL:" in str(error)
    failure.is_whole_table = name == _WHOLE
    return failure


def cause_of(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
