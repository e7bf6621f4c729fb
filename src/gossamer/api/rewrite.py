"""Writes a segment afresh under a new name, with only its captures, and swaps it in."""

from collections.abc import Iterator

from gossamer.errors import GossamerError
from gossamer.fetch.body import Body
from gossamer.storage.names import rewritten_name
from gossamer.storage.records import warcinfo
from gossamer.table.cluster import cleanup
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.table.history import pruning
from gossamer.table.history.captures import Segment
from gossamer.table.history.pruning import Holes


def rewrite_segments_with_holes(storage: CrawlStorage, db: Database) -> None:
    segments = pruning.with_holes(db)
    spans = pruning.spans_in(db, [segment.id for segment in segments])
    for segment, holes in segments.items():
        _rewrite(storage, db, segment, holes, sorted(spans[segment.id], key=lambda span: span[1]))
        cleanup.delete_garbage(storage, db)
    cleanup.delete_garbage(storage, db)


def _rewrite(
    storage: CrawlStorage,
    db: Database,
    old: Segment,
    holes: Holes,
    spans: list[tuple[int, int, int]],
) -> None:
    store, name = storage.open_store(old.store), rewritten_name(old.name)
    size = store.size(old.name) or 0
    if spans and size < spans[-1][2]:
        raise GossamerError(
            f"{store.locate(old.name)} is missing or cut short; run `gossamer check --repair` first"
        )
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
            yield from store.blocks(old.name, start, end)

    pruning.announce(db, old.store, name)
    if spans:
        store.write(name, pieces())
    keeps_old = size > (0 if holes == Holes.UNEXPLAINED else old.length)
    new = old._replace(name=name, length=length)
    if pruning.replace(db, old, new, shifts, keeps_old=keeps_old) and keeps_old:
        store.make_orphan(old.name)
