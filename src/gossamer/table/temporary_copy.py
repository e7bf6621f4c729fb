"""A temporary copy of a read-only crawl's table, for an upgrade or for a query's jobs."""

import tempfile
import threading
from contextlib import closing
from hashlib import sha1
from pathlib import Path

from gossamer.scratch import scratch_folder
from gossamer.table.database import SqliteDatabase
from gossamer.table.db.sqlite_read_only import ReadOnlySqlite, state_of
from gossamer.table.layout import schema

_lock = threading.Lock()


def copy_of(table_file: Path) -> Path:
    """Returns a copy in the present format. A process makes one for each state of the table."""
    place, state = (
        sha1(repr(value).encode()).hexdigest()[:12]
        for value in (table_file.absolute(), state_of(table_file))
    )
    with _lock:
        copy = scratch_folder(Path(tempfile.gettempdir()), f"{place}-{state}") / table_file.name
        if not copy.exists():
            (draft := copy.with_suffix(".tmp")).unlink(missing_ok=True)
            with closing(ReadOnlySqlite(table_file, table_file.parent)) as original:
                original.copy_to(draft)
            with closing(SqliteDatabase(draft)) as db:
                schema.migrate(db)
            draft.replace(copy)
        return copy
