"""Where a crawl lives: its table and its archive."""

from pathlib import Path

import msgspec

from gossamer.archive.folder import FolderStore
from gossamer.archive.page import Page
from gossamer.archive.reading import read_record
from gossamer.archive.segments import lease_prefix
from gossamer.archive.store import Store
from gossamer.errors import GossamerError
from gossamer.table import leases, meta, pruning, schema
from gossamer.table.captures import Stored
from gossamer.table.database import Database
from gossamer.table.sqlite import Sqlite


class Home(msgspec.Struct, frozen=True):
    dir: str

    @property
    def folder(self) -> Path:
        return Path(self.dir)

    @property
    def table_file(self) -> Path:
        return self.folder / "table.sqlite"

    def open_table(self, *, create: bool = False) -> Database:
        missing = GossamerError(
            f"there is no crawl in {self.dir}; start one with `gossamer crawl URL`, or name"
            " another folder with --dir"
        )
        if not create and not self.table_file.is_file():
            raise missing
        self.folder.mkdir(parents=True, exist_ok=True)
        db = Sqlite(self.table_file)
        try:
            if schema.format_of(db):
                schema.migrate(db)
            elif create:
                meta.create(db)
            else:
                raise missing
        except BaseException:
            db.close()
            raise
        return db

    @property
    def cache(self) -> Path:
        """For what can be made again at any time."""
        return self.folder / "cache"

    def open_store(self, store: str = "") -> Store:
        """`store` is as a segment's row names it: empty for the crawl's own archive."""
        return FolderStore(self.folder)

    def read(self, stored: Stored, *, with_request: bool = False) -> bytes:
        """A capture's gzip member."""
        capture = stored.capture
        before = capture.request * with_request
        return self.open_store(stored.store).read(
            stored.file, capture.start - before, capture.length + before
        )

    def page(self, stored: Stored) -> Page:
        record = read_record(self.read(stored))
        return Page(stored.capture.url, stored.capture.time, record.head, record.body)

    def sweep(self, db: Database) -> None:
        """Deletes the files that a prune has replaced, or did not finish."""
        for store, name in pruning.condemn_litter(db):
            self.open_store(store).delete(name)
            pruning.clear_litter(db, name)

    def bury(self, db: Database, lease: int) -> None:
        """Frees the sites of a worker that is gone, and drops what it wrote but never committed."""
        # Cutting comes first: on a full disk, it makes the room that the table needs.
        prefix = lease_prefix(meta.get(db, "id", ""), lease)
        self.open_store().cut_tails(prefix, leases.committed_lengths(db, lease))
        leases.end_lease(db, lease)
        leases.forget_lease(db, lease)
