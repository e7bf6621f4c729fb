"""Removes the archive bytes that a dead worker or an interrupted prune left uncommitted."""

import re
from contextlib import suppress

from gossamer.errors import GossamerError
from gossamer.storage.segments import lease_prefix
from gossamer.table.cluster import leases
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.table.history import pruning


def clean_up_lease(storage: CrawlStorage, db: Database, lease: int, store: str) -> None:
    """Frees the sites of a worker that is gone, and drops what it wrote but never committed."""

    def truncate_uncommitted() -> None:
        prefix = lease_prefix(meta.get(db, "id", ""), lease)
        storage.open_store(store).truncate_uncommitted(prefix, leases.committed_lengths(db, lease))

    if storage.table:
        # The lease ends first, as the worker could still commit until then. If its archive is out
        # of our reach, `sweep` truncates it later.
        leases.end_lease(db, lease)
        with suppress(GossamerError, OSError):
            truncate_uncommitted()
    else:
        # Truncating comes first: on a full disk, it makes the room that the table needs.
        truncate_uncommitted()
        leases.end_lease(db, lease)
    leases.forget_lease(db, lease)


def delete_garbage(storage: CrawlStorage, db: Database) -> None:
    """Deletes the files that a prune has replaced, or did not finish."""
    for store, name in pruning.mark_garbage_deletable(db):
        storage.open_store(store).delete(name)
        pruning.delete_garbage(db, name)


def sweep(storage: CrawlStorage, db: Database) -> None:
    """Collects the orphans in this process's archive, such as the last upload of a frozen worker."""
    store, prefix = storage.open_store(), f"warc/gossamer-{meta.get(db, 'id', '')}-"
    # The files are listed first: one that is committed or begun after that is left alone.
    files = store.sizes(prefix)
    with db.transaction(write=False):
        lengths: dict[str, int] = dict(db.rows("SELECT name, length FROM segments"))
        live = {lease.id for lease in leases.all_leases(db) if not lease.ended}
    for name, size in files.items():
        if (own := re.fullmatch(r"(\d+)-\d+\.warc\.gz", name.removeprefix(prefix))) and int(
            own[1]
        ) not in live:
            if name not in lengths:
                store.delete(name)
            elif size > lengths[name]:
                store.truncate(name, lengths[name])
