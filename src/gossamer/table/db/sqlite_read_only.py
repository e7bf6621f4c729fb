"""Reads an SQLite table in a folder that cannot be written to."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from gossamer.errors import GossamerError
from gossamer.table.db.connection import Row, TableError
from gossamer.table.db.sqlite import Sqlite

FileState = tuple[int, int, int] | None


class ReadOnlyFolder(GossamerError):
    """The command must write to a crawl's folder, and cannot."""

    @classmethod
    def of(cls, folder: Path) -> "ReadOnlyFolder":
        return cls(
            f"{folder} is read-only, and this command must write to it; make it writable, or work"
            " on a copy from `gossamer copy`"
        )


def state_of(path: Path) -> tuple[FileState, FileState]:
    """A value that changes with each write: the states of the table's file and of its log."""
    return _file_state(path), _file_state(Path(f"{path}-wal"))


def _file_state(path: Path) -> FileState:
    with suppress(FileNotFoundError):
        if (found := path.stat()).st_size:
            return found.st_ino, found.st_size, found.st_mtime_ns
    return None


class ReadOnlySqlite(Sqlite):
    """An Sqlite that creates and changes no file, and refuses every write.

    SQLite's locks live in the -shm file, which we cannot create. If there is none, no one has the
    table open, and we read without locks. The folder's owner may still start to write, so the
    files are compared before and after each such read.
    """

    def __init__(self, path: Path, folder: Path) -> None:
        """`folder` is the crawl's, and `path` is its table or a copy of that."""
        self._path, self._folder = path, folder
        self._open()

    def _open(self) -> None:
        while True:
            self._state, self._has_locks = state_of(self._path), self._is_shared()
            if self._has_locks:
                options = "mode=ro"
            else:
                options = "mode=ro&vfs=unix-none" if self._state[1] else "immutable=1"
            self._connect(f"{self._path.absolute().as_uri()}?{options}")
            try:
                if not self._has_locks:
                    # In this mode SQLite keeps the index of the log in memory.
                    super().rows("PRAGMA locking_mode = EXCLUSIVE")
                super().rows("PRAGMA cache_size = -32000")
                super().rows("SELECT 1 FROM sqlite_master LIMIT 1")
                return
            except TableError:
                self.close()
                if (self._state, self._has_locks) == (state_of(self._path), self._is_shared()):
                    raise

    def _is_shared(self) -> bool:
        return all(Path(f"{self._path}-{suffix}").exists() for suffix in ("wal", "shm"))

    def _has_changed(self) -> bool:
        return not self._has_locks and self._state != state_of(self._path)

    def _was_overwritten(self) -> bool:
        """Whether a read without locks may be wrong. A log that only grows does it no harm."""
        if self._has_locks:
            return False
        file, log = state_of(self._path)
        return file != self._state[0] or self._state[1] not in (None, log)

    def _refuse_if_overwritten(self) -> None:
        if self._was_overwritten():
            raise TableError(f"{self._path} changed while it was read; run the command again")

    def rows(self, sql: str, *values: Any) -> list[Row]:
        while True:
            may_repeat = not self._connection.in_transaction
            if may_repeat and self._has_changed():
                self.close()
                self._open()
            try:
                rows = super().rows(sql, *values)
                self._refuse_if_overwritten()
                return rows
            except TableError:
                if not (may_repeat and self._was_overwritten()):
                    raise

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        if write:
            raise ReadOnlyFolder.of(self._folder)
        with super().transaction(write=False):
            yield

    def stream(self, sql: str) -> Iterator[list[Row]]:
        yield from super().stream(sql)
        self._refuse_if_overwritten()

    def copy_to(self, path: Path) -> None:
        """Writes one consistent state of the table, with what its log holds, to a new file."""
        try:
            with self.transaction(write=False), closing(sqlite3.connect(path)) as copy:
                copy.execute("PRAGMA synchronous = OFF")
                self._connection.backup(copy)
        except sqlite3.Error as error:
            raise TableError(
                f"{self._path} cannot be copied to {path.parent} ({error}); $TMPDIR names another"
                " place for temporary files"
            ) from None

    def _failure(self, error: sqlite3.Error) -> GossamerError:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY:
            return ReadOnlyFolder.of(self._folder)
        return TableError(f"{self._path}: {error}")
