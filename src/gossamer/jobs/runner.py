"""Runs a job's tasks on an engine: retries those that die, and backs up those that straggle."""

import glob
import re
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from gossamer.errors import GossamerError, UsageError
from gossamer.jobs import parts
from gossamer.jobs.attempt import Attempt, Outcome, part_prefix
from gossamer.jobs.policy import CheckpointPolicy, Running, straggler
from gossamer.log import logger
from gossamer.settings import Settings
from gossamer.storage.foreign import spans_of
from gossamer.table import tasks
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.database import Database
from gossamer.table.tasks import Job, Task
from gossamer.usercode import Code

_TICK_SECONDS = 0.25
_DEATHS_WITHOUT_PROGRESS = 50
_FOREIGN_RECORDS = 600


class TaskEngine(ABC):
    """The interface to whatever runs task attempts: local processes or Ray."""

    slots: int

    @abstractmethod
    def start(self, attempt: Attempt, task: Task) -> Hashable: ...

    @abstractmethod
    def wait(self, seconds: float) -> dict[Hashable, Outcome | None]:
        """Returns the attempts that have ended. The outcome is None if the process died."""

    @abstractmethod
    def cancel(self, handle: Hashable) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def choose(self, waiting: Sequence[Task]) -> Task:
        """Returns the waiting task that suits a free slot best."""
        return waiting[0]

    def report(self) -> dict[str, int]:
        """Returns the bytes read from each source: the node, its rack or the archive."""
        return {}


class JobWatcher:
    """Receives a map job's messages and progress."""

    def say(self, message: str) -> None:
        logger.warning(message)

    def progress(self, name: str, done: int, total: int) -> None:
        pass


class JobSpec(NamedTuple):
    """The definition of a map job: its code, its input and its checkpoint policy."""

    name: str
    version: str
    code: Code | None = None
    checkpoint_policy: CheckpointPolicy = CheckpointPolicy()
    warcs: Sequence[Path] | None = None
    settings: Settings | None = None  # makes it the job `pages`, with these settings' selectors


class JobResult(msgspec.Struct, frozen=True):
    """The counts and first errors of one run of a map job."""

    name: str
    pages: int  # that this run had to do
    errors: int  # in all runs of this code
    first_errors: dict[str, str]
    retries: int
    backups: int
    bytes_read: dict[str, int]
    left_out: int = 0  # pages that cannot be read from the archive; `errors` counts them too


class _Started(NamedTuple):
    """A running attempt's task, as it was at the start, and the start time."""

    task: Task
    at: float


def find_warcs(patterns: Sequence[str]) -> list[Path]:
    found: set[Path] = set()
    for pattern in patterns:
        path = Path(pattern).expanduser()
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        files = [f for m in matches for f in (m.glob("**/*.warc*") if m.is_dir() else [m])]
        if not files:
            raise UsageError(f"--warc {pattern} matches no file")
        found.update(file.resolve() for file in files)
    return sorted(found)


def mend_output(storage: CrawlStorage, db: Database, name: str, watcher: JobWatcher) -> None:
    """Makes the job's next run rebuild its missing and damaged Parquet files."""
    if parts.discard_damaged(storage, db, name):
        watcher.say(f"Parquet files of {name} are missing or damaged, and are being rebuilt.")
        _collect_orphans(storage.with_default_archive(db), db, name)


def discard_job(storage: CrawlStorage, db: Database, name: str) -> None:
    if job := tasks.jobs(db).get(name):
        tasks.drop_job(db, job.id)
        _collect_orphans(storage.with_default_archive(db), db, name)


def run_job(
    storage: CrawlStorage,
    db: Database,
    spec: JobSpec,
    engine: Callable[[], TaskEngine],
    watcher: JobWatcher,
) -> JobResult:
    """Runs the unfinished part of a job. The engine is started only if there is work."""
    storage = storage.with_default_archive(db)
    files = {f"{p}:{p.stat().st_size}:{p.stat().st_mtime_ns}": str(p) for p in spec.warcs or ()}
    # New files are read before the job is opened, so a bad file cannot discard earlier results.
    before = tasks.jobs(db).get(spec.name)
    spans_in = cache(partial(spans_of, length=_FOREIGN_RECORDS))
    for identity in files.keys() - set((before and before.files) or ()):
        if damage := spans_in(files[identity])[1]:
            watcher.say(damage)
    job = tasks.open_job(db, spec.name, spec.version, None if spec.warcs is None else list(files))
    for identity in sorted(files.keys() - set(job.files or ())):
        tasks.plan_file(db, spec.name, identity, files[identity], spans_in(files[identity])[0])
    parts.retry_unread(storage, db, job)
    runner, bytes_read = _Runner(storage, db, spec, job, watcher), {}
    if tasks.has_work(db, job):
        started = engine()
        try:
            if job.files is None:
                tasks.plan_captures(db, job.id, max(started.slots, 1))
            runner.run(started)
            bytes_read = started.report()
        finally:
            started.close()
            _collect_orphans(storage, db, spec.name)
    errors, first = tasks.errors_of(db, job.id, 5)
    return JobResult(
        name=spec.name,
        pages=runner.total,
        errors=errors,
        first_errors=dict(first),
        retries=runner.retries,
        backups=runner.backups,
        bytes_read=bytes_read,
        left_out=len(tasks.unread(db, job.id)),
    )


class _Runner:
    """Schedules one job's tasks on an engine, with retries and backups, until all are done."""

    def __init__(
        self, storage: CrawlStorage, db: Database, spec: JobSpec, job: Job, watcher: JobWatcher
    ) -> None:
        self.total = self.retries = self.backups = 0
        self._storage, self._db, self._spec, self._job, self._watcher = (
            storage,
            db,
            spec,
            job,
            watcher,
        )
        self._running: dict[Hashable, _Started] = {}
        self._rates: list[float] = []
        self._deaths: Counter[tuple[int, int]] = Counter()  # by task and checkpoint
        self._died_on: defaultdict[int, Counter[int]] = defaultdict(Counter)

    def run(self, engine: TaskEngine) -> None:
        left = tasks.unfinished(self._db, self._job.id)
        self.total = round(sum(task._replace(seen=task.done).pages_left for task in left.values()))
        while left:
            for handle in [
                h for h, started in self._running.items() if started.task.id not in left
            ]:
                engine.cancel(handle)
                del self._running[handle]
            self._start(engine, left)
            done = self.total - round(sum(task.pages_left for task in left.values()))
            self._watcher.progress(self._spec.name, max(done, 0), self.total)
            ended = engine.wait(_TICK_SECONDS)
            left = tasks.unfinished(self._db, self._job.id)
            # An attempt commits just before it replies. Wait for the reply, so that the attempt is
            # not cancelled in between.
            if any(s.task.id not in left and h not in ended for h, s in self._running.items()):
                ended |= engine.wait(_TICK_SECONDS)
                left = tasks.unfinished(self._db, self._job.id)
            for handle, outcome in ended.items():
                self._ended(self._running.pop(handle), outcome, left)
        self._watcher.progress(self._spec.name, self.total, self.total)

    def _start(self, engine: TaskEngine, left: dict[int, Task]) -> None:
        busy = {started.task.id for started in self._running.values()}
        waiting = [task for task in left.values() if task.id not in busy]
        while len(self._running) < engine.slots:
            if task := engine.choose(waiting) if waiting else None:
                waiting.remove(task)
                if task.has_backup or task.seen != task.done:
                    tasks.note(self._db, task.id, has_backup=0, seen=task.done)
            elif task := self._straggler(left):
                tasks.note(self._db, task.id, has_backup=1)
                left[task.id] = task._replace(has_backup=1)
                self.backups += 1
            else:
                return
            spec = self._spec
            fatal = [position for position, deaths in self._died_on[task.id].items() if deaths > 1]
            reports_position = self._deaths[task.id, task.done] >= 2 or bool(self._died_on[task.id])
            attempt = Attempt(
                storage=self._storage,
                name=spec.name,
                code=spec.code,
                task=task.id,
                checkpoint_policy=spec.checkpoint_policy,
                reports_position=reports_position,
                fatal=fatal,
                settings=spec.settings,
            )
            self._running[engine.start(attempt, task)] = _Started(
                task._replace(seen=task.done), time.monotonic()
            )

    def _straggler(self, left: dict[int, Task]) -> Task | None:
        running = {}
        for began, at in self._running.values():
            if not (task := left[began.id]).has_backup:
                uncommitted = task._replace(seen=task.done).pages_left
                done = began.pages_left - task.pages_left
                running[task.id] = Running(
                    seconds=time.monotonic() - at,
                    pages_done=done,
                    pages_left=task.pages_left,
                    pages_uncommitted=uncommitted,
                )
        return left.get(straggler(running, self._rates) or 0)

    def _ended(self, started: _Started, outcome: Outcome | None, left: dict[int, Task]) -> None:
        if outcome and outcome.failure:
            job = tasks.jobs(self._db).get(self._spec.name)
            if self._spec.code is None and not (job and job.id == self._job.id):
                return  # a prune has dropped this built-in job, and the folder of its files
            if outcome.fails_everywhere or outcome.bad_usage:
                tasks.drop_job(self._db, self._job.id)
            raise (UsageError if outcome.bad_usage else GossamerError)(outcome.failure)
        if outcome:
            self._rates.append(started.task.pages_left / (time.monotonic() - started.at))
        elif task := left.get(started.task.id):
            self.retries += 1
            self._deaths[task.id, task.done] += 1
            if task.reading:
                self._died_on[task.id][task.reading] += 1
                tasks.note(self._db, task.id, reading=0)
            job = tasks.jobs(self._db).get(self._spec.name)
            most_deaths = _DEATHS_WITHOUT_PROGRESS if job and job.succeeded else 8
            if self._deaths[task.id, task.done] >= most_deaths:
                raise GossamerError(f"the processes that run {self._spec.name} keep dying")


def _collect_orphans(storage: CrawlStorage, db: Database, name: str) -> None:
    """Deletes output files that were never committed, or that older code wrote."""
    store = storage.open_store()
    files = store.sizes(f"parquet/{name}/")
    with db.transaction(write=False):
        job = tasks.jobs(db).get(name)
        kept = {part.name for part in tasks.parts_of(db, job.id)} if job else set()
        open_tasks = tasks.unfinished(db, job.id) if job else {}
    for file in files.keys() - kept:
        own = job and re.match(re.escape(part_prefix(name, job.id)) + r"(\d+)-", file)
        if not (own and int(own[1]) in open_tasks):
            store.delete(file)
