"""Frees the space of old versions. A segment is written afresh under a new name, then swapped in."""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from gossamer.api.exclusive import exclusive_access
from gossamer.errors import CrawlIsRunning, GossamerError, UsageError
from gossamer.fetch.body import IN_MEMORY, Body
from gossamer.storage.records import warcinfo
from gossamer.table import tasks
from gossamer.table.cluster import cleanup
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.table.history import pruning
from gossamer.table.history.captures import Segment


class Pruned(msgspec.Struct, frozen=True):
    """How much a prune removed, or would remove in a dry run."""

    captures: int
    bytes: int
    dry_run: bool


def prune(
    storage: CrawlStorage,
    db: Database,
    keep: int | None,
    keep_for: float | None,
    *,
    dry_run: bool = False,
) -> Pruned:
    if keep is None and keep_for is None:
        raise UsageError("say what to keep: --keep N versions, --keep-for TIME, or both")
    if not dry_run:
        # With no crawl running, this closes the segments of one that was killed.
        with suppress(CrawlIsRunning), exclusive_access(storage, db):
            cleanup.sweep(storage.with_default_archive(db), db)
    to_delete = pruning.plan(db, keep, None if keep_for is None else time.time() - keep_for)
    sizes = [size for segment in to_delete.values() for size in segment.values()]
    if not dry_run:
        pruning.forget(db, to_delete)
        segments = pruning.with_holes(db)
        spans = pruning.spans_in(db, [segment.id for segment in segments])
        for segment in segments:
            _rewrite(storage, db, segment, sorted(spans[segment.id], key=lambda span: span[1]))
            cleanup.delete_garbage(storage, db)
        cleanup.delete_garbage(storage, db)
        if 3 * len(sizes) > meta.counters(db).captures:
            _drop_derived(storage, db)
    return Pruned(len(sizes), sum(sizes), dry_run)


def _rewrite(
    storage: CrawlStorage, db: Database, old: Segment, spans: list[tuple[int, int, int]]
) -> None:
    store = storage.open_store(old.store)
    name = re.sub(r"(?:-p\w+)?\.warc\.gz$", f"-p{secrets.token_hex(3)}.warc.gz", old.name)
    first = warcinfo(name, meta.settings(db).agent)
    runs: list[list[int]] = []
    shifts, length = [], first.size
    for capture, start, end in spans:
        shifts.append((length - start, capture))
        length += end - start
        if runs and runs[-1][1] == start:
            runs[-1][1] = end
        else:
            runs.append([start, end])

    def pieces() -> Iterator[Body]:
        yield first
        for start, end in runs:
            for offset in range(start, end, 8 * IN_MEMORY):
                size = min(8 * IN_MEMORY, end - offset)
                if len(data := store.read(old.name, offset, size)) < size:
                    raise GossamerError(
                        f"{old.name} is cut short; `gossamer check` says what is lost"
                    )
                yield Body(data)

    pruning.announce(db, old.store, name)
    if spans:
        store.write(name, pieces())
    pruning.replace(db, old, old._replace(name=name, length=length), shifts)


def _drop_derived(storage: CrawlStorage, db: Database) -> None:
    """Deletes the extracted text and links of all versions. The next query extracts them again from
    the captures that remain.
    """
    for job in tasks.jobs(db).values():
        if job.name in ("pages", "links"):
            parts = tasks.parts_of(db, job.id)
            tasks.drop_job(db, job.id)
            for part in parts:
                storage.open_store(part.store).delete(part.name)
    shutil.rmtree(storage.cache, ignore_errors=True)
