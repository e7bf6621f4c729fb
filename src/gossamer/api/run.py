"""One run of a crawl, from the user's wishes to its last checkpoint."""

import time
from contextlib import closing
from typing import NamedTuple

from gossamer.api.plan import Wishes, plan_run
from gossamer.engines.local import LocalEngine
from gossamer.engines.lock import exclusive_use
from gossamer.inputs.seeds import Seed
from gossamer.settings import Settings
from gossamer.table import leases, meta, starting
from gossamer.table.database import Database
from gossamer.table.home import Home
from gossamer.table.status import Status, status


class Watcher:
    """Hears of a run as it goes, on the thread that runs it."""

    stop = False  # set it to end the run at a checkpoint

    def say(self, message: str) -> None:
        pass

    def started(self, db: Database, settings: Settings, *, resumed: bool) -> None:
        pass

    def tick(self, db: Database) -> None:
        pass


class Run(NamedTuple):
    status: Status
    seconds: float
    captures: int  # made by this run


def run_crawl(home: Home, wishes: Wishes, watcher: Watcher) -> Run:
    began = time.monotonic()
    # A new crawl is planned first, so that bad usage leaves no folder behind.
    plan = None if home.table_file.exists() else plan_run(None, wishes, home.dir, watcher.say)
    home.folder.mkdir(parents=True, exist_ok=True)
    with exclusive_use(home.folder) as lock, closing(home.open_table(create=True)) as db:
        resumed = starting.has_seeds(db)
        if resumed or plan is None:
            plan = plan_run(db, wishes, home.dir, watcher.say)
        # We hold the folder's lock, so every lease is of a worker that is gone.
        for lease in leases.all_leases(db):
            home.bury(db, lease.id)
        with db.transaction():
            meta.put(db, "access", plan.remembered)
            meta.put(db, "timed_out", False)
        starting.adopt_settings(db, plan.settings)
        starting.add_seeds(db, meta.sites(db), map(Seed.link, wishes.seeds))
        starting.wake_sites(db)
        deadline = began + (plan.settings.max_time or float("inf"))
        captures = meta.tally(db).captures

        def goes_on() -> bool:
            watcher.tick(db)
            return not watcher.stop and time.monotonic() < deadline

        watcher.started(db, plan.settings, resumed=resumed)
        LocalEngine(home, db, plan.access, lock, watcher.say).run(goes_on)
        if time.monotonic() >= deadline:
            with db.transaction():
                meta.put(db, "timed_out", True)
        outcome = status(db)
    return Run(outcome, time.monotonic() - began, outcome.captures - captures)
