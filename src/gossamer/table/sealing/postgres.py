"""In PostgreSQL checkpoints run side by side. The server's part is in postgres_functions.py."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from gossamer.table.db.postgres import Postgres
from gossamer.table.db.postgres_messages import IdPlaceholder
from gossamer.table.sealing import postgres_functions
from gossamer.table.sealing.sealing import ID_COUNTERS, SEALED_COUNTERS, Sealing

_PLACEHOLDERS: dict[str, type[IdPlaceholder]] = {
    counter: type(
        "IdPlaceholder",
        (IdPlaceholder,),
        {"ids": f"current_setting('gossamer.{counter}')::bigint[]"},
    )
    for counter in ID_COUNTERS
}


class PostgresSealing(Sealing):
    """Draws ids from sequences, and seals with the stored functions."""

    def __init__(self, db: Postgres) -> None:
        self._db = db
        self.held_map_version: int | None = None  # of the shard map, while a command relies on it

    @contextmanager
    def checkpoint(self, *, exclusive: bool = False) -> Iterator[int]:
        is_side_by_side = self._db.session.is_batching and not (
            exclusive or self._db.session.in_transaction
        )
        with self._db.transaction():
            begun = self._db.rows("SELECT begin_checkpoint(?)", not is_side_by_side)
            if (version := self.held_map_version) is not None:
                # The map's lock is lost if its holder freezes, or if the first shard restarts.
                self._db.require("SELECT 1 FROM crawl WHERE map_version <= ?", version)
            yield _PLACEHOLDERS["checkpoint"](1) if self._db.session.is_batching else begun[0][0]
        if is_side_by_side:
            self.seal()

    def wait_for_checkpoints(self) -> None:
        """Seals all checkpoints, and lets none begin until the transaction ends."""
        self._db.run("SELECT wait_for_checkpoints(true)")
        self._db.run("SELECT seal(true)")

    def install(self) -> None:
        for definition in postgres_functions.SEQUENCES:
            self._db.run(definition)
        self.replace_functions()

    def replace_functions(self) -> None:
        self._db.forget_columns()
        for definition in postgres_functions.FUNCTIONS:
            self._db.run(definition)

    def seal(self, *, wait: bool = False) -> None:
        with self._db.one_round_trip(), self._db.transaction():
            self._db.run("SELECT seal(?)", wait)

    def new_ids(self, counter: str, number: int = 1) -> Sequence[int]:
        if not number:
            return []
        ids = f"SELECT array_agg(nextval('{counter}_seq')) FROM generate_series(1, ?)"
        if self._db.session.is_batching:
            self._db.run(
                f"SELECT set_config('gossamer.{counter}', ({ids})::text, true) > ''", number
            )
            return list(map(_PLACEHOLDERS[counter], range(1, number + 1)))
        drawn: list[int] = self._db.value(ids, number)
        if counter in SEALED_COUNTERS:  # the checkpoint is alone
            self._db.run(f"UPDATE crawl SET {counter} = ?", drawn[-1])
        return drawn

    def highest_id(self, counter: str) -> str:
        return f"(SELECT last_value FROM {counter}_seq)"

    def raise_counters(self, least: Mapping[str, int]) -> None:
        for counter, number in least.items():
            # The sequence moves by a multiple of its increment, so shards never draw the same id.
            self._db.run(
                f"SELECT setval('{counter}_seq', last_value + (? - last_value) / seqincrement * seqincrement)"
                f" FROM {counter}_seq, pg_sequence WHERE seqrelid = '{counter}_seq'::regclass AND last_value < ?",
                number,
                number,
            )
            if counter in SEALED_COUNTERS:
                self._db.run(f"UPDATE crawl SET {counter} = greatest({counter}, ?)", number)
