"""Where a crawl lives: its table and its archive."""

from pathlib import Path

import msgspec

from gossamer.archive.folder import FolderStore
from gossamer.archive.segments import lease_prefix
from gossamer.errors import GossamerError
from gossamer.table import leases, meta, schema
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

    def open_store(self) -> FolderStore:
        return FolderStore(self.folder / "warc")

    def bury(self, db: Database, lease: int) -> None:
        """Frees the sites of a worker that is gone, and drops what it wrote but never committed."""
        # Cutting comes first: on a full disk, it makes the room that the table needs.
        prefix = lease_prefix(meta.get(db, "id", ""), lease)
        self.open_store().cut_tails(prefix, leases.committed_lengths(db, lease))
        leases.end_lease(db, lease)
        leases.forget_lease(db, lease)
