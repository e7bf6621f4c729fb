"""DuckDB over a crawl. A view is made, and brought up to date, when a query first names it."""

import re
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha1
from pathlib import Path
from typing import Any

import duckdb
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from gossamer.errors import GossamerError, UsageError
from gossamer.jobs import extractors, views
from gossamer.jobs.rows import parquet_of
from gossamer.jobs.runner import JobSpec, JobWatcher, TaskEngine, run_job
from gossamer.settings import VIEWS
from gossamer.table import tasks
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db import meta
from gossamer.table.db.database import Database, Row
from gossamer.table.history import captures
from gossamer.table.history.points_in_time import PointInTime
from gossamer.table.queries import dumps

Relation = duckdb.DuckDBPyRelation
_MISSING = re.compile(r'Table with name "?(\w+)"? does not exist')
_STALE_SECONDS = 600.0
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


class Session:
    """A DuckDB connection that shows a crawl at one point in time as SQL views."""

    def __init__(
        self,
        storage: CrawlStorage,
        db: Database,
        moment: PointInTime,
        engine: Callable[[], TaskEngine],
        watcher: JobWatcher,
    ) -> None:
        self.storage, self.db = storage, db
        self._moment, self._engine, self._watcher = moment, engine, watcher
        self._cache = storage.cache / "views"
        self._cache.mkdir(parents=True, exist_ok=True)
        self._sql = duckdb.connect(
            config=_SETTINGS
            | {"temp_directory": str(storage.cache / f"spill-{secrets.token_hex(4)}")}
        )
        self._sql.execute("SET enable_progress_bar = false")
        self._stamp = sha1(repr((meta.get(db, "id", ""), moment)).encode()).hexdigest()[:12]

    def query(self, text: str, values: object = None) -> Relation | None:
        """The result of the last statement, if it has one."""
        result = None
        try:
            for statement in self._sql.extract_statements(text):
                result = self._bind(statement.query, values)
        except duckdb.Error as error:
            raise failure(error) from None
        return result

    def select(self, text: str) -> Relation:
        if (result := self.query(text)) is None:
            raise UsageError("the query returns no table")
        return result

    def _bind(self, text: str, values: object = None) -> Relation | None:
        made = set()
        while True:
            try:
                return self._sql.sql(text, params=values)
            except duckdb.CatalogException as error:
                if not (missing := _MISSING.search(str(error))) or missing[1] in made:
                    raise
                made.add(missing[1])
                name = missing[1].lower()
            self._bind(f'CREATE VIEW "{name}" AS {self._definition(name)}')

    def _definition(self, name: str) -> str:
        if name in views.STORED:
            # The text of pages can change with the extractor, though the table has not.
            version = sha1(
                (views.VIEWS[name] + extractors.version_of("pages")).encode()
            ).hexdigest()[:6]
            return self._stored(
                f"{name}{version}",
                lambda path: self._bind(
                    f"COPY ({views.VIEWS[name]}) TO {literal(path)} (FORMAT parquet)"
                ),
            )
        if name in views.VIEWS:
            return views.VIEWS[name]
        if name == "_segments":
            segments = captures.segments(self.db)
            files = [self.storage.open_store(s.store).locate(s.name) for s in segments]
            self._sql.register(
                "_files",
                pa.table(
                    [pa.array([s.id for s in segments], pa.int64()), pa.array(files, pa.string())],
                    ["segment", "file"],
                ),
            )
            return "SELECT * FROM _files"
        if name[1:] in dumps.COLUMNS and name[0] == "_":
            return self._stored(
                name, lambda path: self._dump(name[1:], path), afresh=name == "_map_errors"
            )
        if (job := name.removeprefix("_of_")) in extractors.SCHEMAS:
            run_job(
                self.storage,
                self.db,
                JobSpec(name=job, version=extractors.version_of(job)),
                self._engine,
                self._watcher,
            )
            self._sql.register(f"_no_{job}", extractors.SCHEMAS[job].empty_table())
            return self._output(job) or f"SELECT * FROM _no_{job}"
        return self._users_view(name)

    def _users_view(self, name: str) -> str:
        jobs, extracted = tasks.jobs(self.db), meta.extracted_views(self.db)
        if name in extracted:
            return _of_pages(self._extracts(name), is_current=True)
        if (job := jobs.get(name)) is None:
            known = ", ".join(dict.fromkeys([*VIEWS, *jobs, *extracted]))
            raise UsageError(f'there is no view "{name}"; there are {known}')
        if tasks.has_work(self.db, job):
            self._watcher.say(
                f"{name} does not cover every page yet; `gossamer map` again brings it up to date."
            )
        return _of_pages(self._output(name, ", file_row_number"), is_current=job.files is None)

    def _extracts(self, view: str) -> str | None:
        paths = []
        for batch in dumps.extracts(self.db, view):
            name = f"_{view}-{batch[0][0]}-{batch[-1][0]}"
            paths.append(self._file(name, partial(_write_extracts, batch)))
        return _reading(paths, ", file_row_number", union=True)

    def _output(self, name: str, extra: str = "") -> str | None:
        parts = tasks.parts_of(self.db, tasks.jobs(self.db)[name].id)
        paths = [
            self.storage.open_store(part.store).local_path(part.name, self.storage.cache)
            for part in parts
        ]
        return _reading(paths, extra, union=name not in extractors.SCHEMAS)

    def _stored(self, name: str, write: Callable[[Path], object], *, afresh: bool = False) -> str:
        return _reading([self._file(name, write, afresh=afresh)], "", union=False) or ""

    def _file(self, name: str, write: Callable[[Path], object], *, afresh: bool = False) -> Path:
        path = self._cache / f"{name}-{self._stamp}.parquet"
        if afresh or not path.exists():
            for stale in self._cache.iterdir():
                with suppress(FileNotFoundError):
                    if (
                        self._stamp not in stale.name
                        and stale.stat().st_mtime < time.time() - _STALE_SECONDS
                    ):
                        stale.unlink()
            write(draft := path.with_suffix(f".{secrets.token_hex(4)}.tmp"))
            draft.replace(path)
        path.touch()
        return path

    def _dump(self, name: str, path: Path) -> None:
        schema = pa.schema([tuple(column.split(":")) for column in dumps.COLUMNS[name].split()])
        with pq.ParquetWriter(path, schema) as writer:
            for rows in filter(None, dumps.dump(self.db, name, self._moment)):
                writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=schema))


def _write_extracts(batch: Sequence[Row], path: Path) -> None:
    rows = [
        {"url": url, **row, "capture": capture}
        for capture, url, data in batch
        for row in msgspec.msgpack.decode(data)
    ]
    path.write_bytes(parquet_of(rows, None))


def _reading(paths: Sequence[Path], extra: str, *, union: bool) -> str | None:
    listed = ", ".join(literal(_no_glob(path)) for path in paths)
    return (
        f"SELECT *{extra} FROM read_parquet([{listed}], hive_partitioning = false, union_by_name = {union})"
        if paths
        else None
    )


def _of_pages(rows: str | None, *, is_current: bool) -> str:
    """A user's rows in order. With `is_current`, only those of each page's latest version."""
    if not rows:
        return "SELECT ''::VARCHAR AS url, 0::BIGINT AS capture LIMIT 0"
    current = "SEMI JOIN _current USING (capture)" if is_current else ""
    return f"SELECT * EXCLUDE file_row_number FROM ({rows}) {current} ORDER BY capture, file_row_number"


def _no_glob(path: Path) -> str:
    return re.sub(r"[\[*?]", r"[\g<0>]", str(path.absolute()))


def failure(error: Exception) -> GossamerError:
    is_usage = isinstance(error, duckdb.ProgrammingError | duckdb.DataError)
    return (UsageError if is_usage else GossamerError)(str(error))
