"""Makes a command the only one that changes a crawl's archive."""

from collections.abc import Iterator
from contextlib import contextmanager

from gossamer.engines.lock import exclusive_use
from gossamer.errors import CrawlIsRunning
from gossamer.table.cluster import cleanup, leases
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.database import Database


@contextmanager
def exclusive_access(storage: CrawlStorage, db: Database) -> Iterator[int | None]:
    """Keeps any other launcher out. Yields the lock's file descriptor, for workers to inherit."""
    if storage.table:
        if not db.become_launcher():
            raise CrawlIsRunning(
                f"another crawl is running on {storage.label}; `gossamer worker` joins it"
            )
        for lease in leases.end_expired(db):
            cleanup.clean_up_lease(storage, db, lease)
        yield None
        return
    with exclusive_use(storage.folder) as lock:
        # We hold the folder's lock, so every lease is of a worker that is gone.
        for lease in leases.all_leases(db):
            cleanup.clean_up_lease(storage, db, lease)
        yield lock
