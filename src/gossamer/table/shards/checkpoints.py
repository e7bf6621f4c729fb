"""One checkpoint on every shard at once, for a snapshot, a rollback or a repair."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from gossamer.table.database import Database
from gossamer.table.sealing.sealing import SEALED_COUNTERS


@contextmanager
def checkpoint_everywhere(db: Database) -> Iterator[int]:
    """Yields a number that is higher than any before it, and lower than any after it, on all shards.

    The shards commit one after another, and the first commits last.
    """
    with db.changing_sites(), ExitStack() as stack:
        if len(shards := db.shards.all()) == 1:
            yield stack.enter_context(db.checkpoint())
            return
        for shard in shards:
            stack.enter_context(shard.checkpoint())
            shard.allow_pauses()
        highest = highest_ids(db, SEALED_COUNTERS)
        for shard in shards:
            with shard.one_round_trip():
                shard.sealing.raise_counters(highest)
        yield highest["checkpoint"]


def highest_ids(db: Database, counters: tuple[str, ...]) -> dict[str, int]:
    """The highest id that any shard has drawn, or been raised to, for each counter."""
    columns = ", ".join(f"{db.sealing.highest_id(counter)}, {counter}" for counter in counters)
    highest = list(map(max, zip(*db.everywhere(f"SELECT {columns} FROM crawl"), strict=True)))
    return {counter: max(highest[2 * at : 2 * at + 2]) for at, counter in enumerate(counters)}
