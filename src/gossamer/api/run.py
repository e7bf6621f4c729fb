"""One run of a crawl, from the user's options to its last checkpoint."""

import socket
import time
from contextlib import closing, suppress
from typing import NamedTuple

from msgspec.structs import replace

from gossamer.api.exclusive import exclusive_access
from gossamer.api.plan import RunOptions, plan_run
from gossamer.engines.local import LocalEngine
from gossamer.errors import Unavailable, UsageError
from gossamer.inputs.seeds import Seed
from gossamer.log import logger
from gossamer.settings import Settings
from gossamer.table.cluster import cleanup, leases, registry
from gossamer.table.cluster.polling import workers_wanted
from gossamer.table.cluster.registry import WorkerLocation
from gossamer.table.crawl import starting, streaming
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.table.history import feed
from gossamer.table.outcome import diagnosis
from gossamer.table.queries import failures
from gossamer.table.queries.status import Status, limit_reached, status
from gossamer.table.queries.why import Why
from gossamer.text import printable
from gossamer.worker.config import WorkerConfig


class Watcher:
    """Receives a run's messages and progress, on the thread that runs it, and can stop the run."""

    stop = False  # set it to end the run at a checkpoint

    def say(self, message: str) -> None:
        logger.warning(printable(message))

    def started(self, db: Database, settings: Settings, *, resumed: bool) -> None:
        pass

    def tick(self, db: Database) -> None:
        pass


class Run(NamedTuple):
    """The result of one run of a crawl."""

    status: Status
    seconds: float
    captures: int  # made by this run
    changes: dict[str, int] | None  # for a run that revisits
    refreshed_nothing: bool  # it was a refresh, and no URL answered


def run_crawl(storage: CrawlStorage, run_options: RunOptions, watcher: Watcher) -> Run:
    began = time.monotonic()
    plugins, views = run_options.plugins or ([], [])
    # A new crawl is planned first, so that bad usage leaves no folder behind.
    plan = (
        None if storage.holds_a_crawl() else plan_run(None, run_options, storage.label, watcher.say)
    )
    with closing(storage.open_table(create=True)) as db, exclusive_access(storage, db) as lock:
        (storage := storage.with_default_archive(db)).checked_archive()
        resumed = starting.has_seeds(db)
        if resumed or plan is None:
            plan = plan_run(db, run_options, storage.label, watcher.say)
        if registry.members(db) and plan.settings != meta.settings(db):
            watcher.say("Workers that are running keep the old settings until they are restarted.")
        cleanup.delete_garbage(storage, db)
        is_refreshing = plan.settings.refreshing and leases.sites_with_work(db, 1)
        if run_options.refresh and not is_refreshing:
            starting.begin_refresh(db)
        plan = plan._replace(
            settings=replace(plan.settings, refreshing=bool(run_options.refresh or is_refreshing))
        )
        with db.transaction():
            meta.put(db, "access", plan.stored_access)
            meta.put(db, "timed_out", False)
            meta.put(db, "ends_at", db.now() + (plan.settings.max_time or float("inf")))
            meta.put(db, "extracted_views", sorted({*meta.extracted_views(db), *views}))
            streaming.hold(db, None)
        seeds = map(Seed.link, run_options.seeds)
        settings = starting.begin_run(db, plan.settings, seeds, logs_in=bool(plan.access.logins))
        plan = plan._replace(settings=settings)
        if settings.reparsing:
            watcher.say("Reading stored pages again, for their links and the hooks.")
        deadline = began + (plan.settings.max_time or float("inf"))
        captures, last_change = meta.counters(db).captures, feed.last(db)
        last_capture = failures.last_capture(db)

        def goes_on() -> bool:
            with suppress(Unavailable):
                watcher.tick(db)
            return not watcher.stop and time.monotonic() < deadline

        watcher.started(db, plan.settings, resumed=resumed)
        config = WorkerConfig(
            storage=storage,
            lease=0,
            access=plan.access,
            location=WorkerLocation(node=socket.gethostname()),
            plugins=plugins,
        )
        if storage.engine == "ray":
            from gossamer.engines.ray_crawl import RayEngine

            RayEngine(config, db, watcher.say).run(goes_on)
        elif storage.engine == "local":
            LocalEngine(config, db, lock, watcher.say).run(goes_on)
        if storage.table:
            cleanup.sweep(storage, db)
        if time.monotonic() >= deadline:
            with db.transaction():
                meta.put(db, "timed_out", True)
        elif plan.settings.refreshing and not workers_wanted(db, plan.settings, 1):
            starting.adopt_settings(db, replace(plan.settings, refreshing=False))
        if not workers_wanted(db, plan.settings, 1) and not limit_reached(db):
            diagnosis.keep(db, storage)
        outcome = status(db, storage)
        refreshed_nothing = run_options.refresh and not failures.has_answer_after(db, last_capture)
        changes = (
            feed.counts(db, last_change) if run_options.refresh or plan.settings.forever else None
        )
    return Run(
        status=outcome,
        seconds=time.monotonic() - began,
        captures=outcome.captures - captures,
        changes=changes,
        refreshed_nothing=refreshed_nothing,
    )


def nothing_fetched(run: Run, seed: Why) -> str | None:
    """Returns the error, if any, of a run that got nothing."""
    if run.status.pages and not run.refreshed_nothing:
        return None
    what = "no page answered the refresh" if run.status.pages else "no page could be fetched"
    return printable(f"{what}. {seed.url}: {seed.detail or seed.state}")


def join_crawl(
    storage: CrawlStorage, location: WorkerLocation, run_options: RunOptions, watcher: Watcher
) -> None:
    """Runs one worker until the crawl ends. Only the options for access and plugins are used."""
    if not storage.table:
        raise UsageError(
            "a worker needs --table; on one machine, `gossamer crawl --workers N` runs several"
        )
    with closing(storage.open_table()) as db:
        (storage := storage.with_default_archive(db)).checked_archive()
        plan = plan_run(db, run_options, storage.label, watcher.say)
        deadline = time.monotonic() + (plan.settings.max_time or float("inf"))
        watcher.started(db, plan.settings, resumed=True)
        config = WorkerConfig(
            storage=storage,
            lease=0,
            access=plan.access,
            location=location,
            plugins=run_options.plugins.plugins if run_options.plugins else [],
        )
        engine = LocalEngine(config, db, None, watcher.say, 1)
        engine.run(lambda: not watcher.stop and time.monotonic() < deadline)
        with suppress(Unavailable):
            cleanup.sweep(storage, db)
