"""One attempt at a task: map its pages from the last checkpoint on, and commit as it goes."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from isal.isal_zlib import crc32

from gossamer import platform
from gossamer.errors import GossamerError, UsageError, describe
from gossamer.fetch.body import Body
from gossamer.jobs.parts import name_with_checksum
from gossamer.jobs.policy import CheckpointPolicy
from gossamer.page.extract.page import Page
from gossamer.results import Row, rows_from
from gossamer.settings import Settings
from gossamer.storage.copies import Copies
from gossamer.storage.foreign import Span, pages_in
from gossamer.storage.reading import DamagedRecord
from gossamer.table import tasks
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.database import Database
from gossamer.table.history import captures
from gossamer.table.history.reader import CapturePruned, CaptureReader
from gossamer.table.tasks import PageError, Part, Task
from gossamer.usercode import Code, one_line, trace_of

PAGE_SECONDS = 600
_PART_BYTES = 16 << 20
_REPORT_SECONDS = 0.5
_FAILURES_BEFORE_PROBING = 20
_functions: dict[str, Callable[[Page], Any]] = {}


class Attempt(msgspec.Struct):
    """Everything that a process needs to run one attempt at a task."""

    storage: CrawlStorage
    name: str
    code: Code | None  # None for a built-in job
    task: int
    checkpoint_policy: CheckpointPolicy
    # Record each page before it is read, to find one that kills the process.
    reports_position: bool = False
    fatal: list[int] = []  # positions of the pages that kill the process
    copies: str = ""  # the folder of this node's local segment copies
    settings: Settings | None = None  # as in JobSpec


class Outcome(msgspec.Struct):
    """How an attempt ended, and how many bytes it read from where."""

    failure: str = ""  # why the whole job must stop
    bad_usage: bool = False
    fails_everywhere: bool = False
    from_copies: int = 0  # bytes
    from_archive: int = 0


class _Item(NamedTuple):
    """One input page of a task, which is read only when `page` is called."""

    position: int
    url: str
    page: Callable[[], Page]


class _FailsEverywhere(GossamerError):
    """The job's function raised an exception on every page that was tried."""


def part_prefix(name: str, job: int) -> str:
    return f"parquet/{name}/{job}-"


def run_attempt(attempt: Attempt) -> Outcome:
    try:
        with closing(attempt.storage.open_table()) as db:
            reader = CaptureReader(
                attempt.storage,
                Copies(Path(attempt.copies)) if attempt.copies else None,
                db,
                settings=attempt.settings,
            )
            if task := tasks.task_of(db, attempt.task):
                _Mapper(attempt, db, task, reader).run()
            return Outcome(from_copies=reader.from_copies, from_archive=reader.from_archive)
    except (GossamerError, OSError) as error:
        return Outcome(
            failure=describe(error),
            bad_usage=isinstance(error, UsageError),
            fails_everywhere=isinstance(error, _FailsEverywhere),
        )
    finally:
        platform.end_process_after(0)


class _Mapper:
    """Runs the job's function over one task's pages, and commits the rows at checkpoints."""

    def __init__(self, attempt: Attempt, db: Database, task: Task, reader: CaptureReader) -> None:
        from gossamer.jobs import extractors, rows

        self._attempt, self._db, self._task, self._reader = attempt, db, task, reader
        built_in = "pages" if attempt.settings else attempt.name
        self._schema = None if attempt.code else extractors.SCHEMAS[built_in]
        self._parquet_of = rows.parquet_of
        self._rows_from: Callable[[Any], list[Row]] = rows_from if attempt.code else list
        self._function = _load(attempt.code) if attempt.code else extractors.function_of(built_in)
        self._succeeded = False
        self._rows: list[Row] = []
        self._buffered = 0
        self._parts: list[Part] = []
        self._errors: list[PageError] = []

    def run(self) -> None:
        attempt, failures = self._attempt, 0
        committed_at = reported_at = time.monotonic()
        for item in self._items(self._task):
            if attempt.reports_position:
                tasks.note(self._db, attempt.task, reading=item.position)
            if (error := self._map(item)) and attempt.code and not self._succeeded:
                failures += 1
                if failures == _FAILURES_BEFORE_PROBING or item.position == self._task.ends:
                    self._give_up_if_all_fail(item.url, error)
            now = time.monotonic()
            reached = self._share(item.position)
            if reached < 1 and attempt.checkpoint_policy.is_due(
                self._share(self._task.done), reached, now - committed_at
            ):
                if not self._commit(item.position):
                    return
                committed_at = time.monotonic()
            elif self._buffered > _PART_BYTES:
                self._write_part(item.position)
            if now - reported_at > _REPORT_SECONDS:
                reported_at = now
                tasks.note(self._db, attempt.task, seen=item.position)
        self._commit(self._task.ends)

    def _share(self, position: int) -> float:
        return (position - self._task.begins) / (self._task.ends - self._task.begins)

    def _items(self, task: Task) -> Iterator[_Item]:
        if task.file is not None:
            for number, page in pages_in(task.file, Span(task.start, task.ends), task.done):
                yield _Item(number, page.url, partial(_itself, page))
        elif task.segment is not None:
            for stored in captures.pages_of_segment(self._db, task.segment, task.done, task.ends):
                yield _Item(stored.id, stored.capture.url, partial(self._reader.page, stored))

    def _map(self, item: _Item) -> BaseException | None:
        if item.position in self._attempt.fatal:
            self._errors.append(
                PageError(item.position, item.url, "it killed or hung its process twice")
            )
            return None
        platform.end_process_after(PAGE_SECONDS)
        try:
            page = item.page()
        except CapturePruned:
            return None
        except DamagedRecord as damage:
            self._errors.append(PageError(item.position, item.url, f"{tasks.UNREAD}{damage}"))
            return None
        try:
            rows = self._rows_from(self._function(page))
        except (Exception, SystemExit) as error:
            self._errors.append(PageError(item.position, item.url, one_line(error)))
            return error
        if not self._succeeded:
            self._succeeded = True
            tasks.note_success(self._db, self._task.job)
        capture = item.position if self._task.file is None else self._task.id << 32 | item.position
        for row in rows:
            self._rows.append({"url": item.url, **row, "capture": capture})
            self._buffered += 300 + sum(
                len(v) for v in row.values() if isinstance(v, str | bytes | list)
            )
        return None

    def _give_up_if_all_fail(self, url: str, error: BaseException) -> None:
        """Stops the job if the function also fails on a sample of pages from the other tasks."""
        job = tasks.jobs(self._db).get(self._attempt.name)
        if job is None or job.succeeded:
            return
        everywhere = list(tasks.unfinished(self._db, job.id).values())
        for task in everywhere[:: len(everywhere) // 20 + 1]:
            for item in islice(self._items(task), 0, 100, 33):
                try:
                    self._rows_from(self._function(item.page()))
                except (Exception, SystemExit):
                    continue
                return
        raise _FailsEverywhere(
            f"{job.name} fails on every page that was tried. On {url}:\n{trace_of(error)}"
        )

    def _write_part(self, position: int) -> None:
        if self._rows:
            task, data = self._task, self._parquet_of(self._rows, self._schema)
            prefix = part_prefix(self._attempt.name, task.job)
            stem = f"{prefix}{task.id:08}-{position:012}-{secrets.token_hex(3)}"
            name = name_with_checksum(stem, crc32(data))
            self._attempt.storage.open_store().write(name, [Body(data)])
            self._parts.append(Part(name, self._attempt.storage.archive, len(data)))
        self._rows, self._buffered = [], 0

    def _commit(self, position: int) -> bool:
        """Commits the output up to `position`. Returns False if another attempt is ahead."""
        self._write_part(position)
        if tasks.advance(self._db, self._task, position, self._parts, self._errors):
            self._task, self._parts, self._errors = self._task._replace(done=position), [], []
            return True
        stored = tasks.task_of(self._db, self._task.id)
        return stored is not None and stored.done == self._task.done


def _itself(page: Page) -> Page:
    return page


def _load(code: Code) -> Callable[[Page], Any]:
    if code.version not in _functions:
        if not callable(function := code.load()):
            raise UsageError(f'"{code.name}" is not a function')
        _functions[code.version] = function
    return _functions[code.version]
