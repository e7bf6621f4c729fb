"""The WARC files and orphans in an archive that are not segments of the table."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gossamer.storage import names
from gossamer.table import meta
from gossamer.table.cluster import leases
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.database import Database
from gossamer.table.history import captures, pruning
from gossamer.units import format_size, plural


class StrayFile(NamedTuple):
    """An orphan, or a WARC file that the table does not know."""

    store: str
    name: str
    size: int

    @property
    def is_orphan(self) -> bool:
        return self.name.endswith(names.ORPHAN)


def in_store(storage: CrawlStorage, db: Database, store: str) -> list[StrayFile]:
    crawl_id, archive = meta.get(db, "id", ""), storage.open_store(store)
    # Other crawls may keep their files in the same archive, unless it is this crawl's own folder.
    prefix = names.crawl_prefix(crawl_id) if store else "warc/"
    files = archive.sizes(prefix)
    with db.transaction(write=False):
        known = {segment.name for segment in captures.segments(db)} | pruning.garbage_names(db)
        open_leases = {lease.id for lease in leases.all_leases(db)}
    strays = [
        name
        for name in files.keys() - known
        if name.endswith(names.ORPHAN)
        or (name.endswith(names.WARC) and names.lease_of(crawl_id, name) not in open_leases)
    ]
    # A prune may have deleted a file, and then its row, since the files were listed.
    files = archive.sizes(prefix) if strays else {}
    return [StrayFile(store, name, files[name]) for name in sorted(strays) if name in files]


def everywhere(storage: CrawlStorage, db: Database) -> list[StrayFile]:
    """Looks in the crawl's own archive, and in every other that holds one of its segments."""
    stores = {storage.with_default_archive(db).archive, *(s.store for s in captures.segments(db))}
    # One place may go by two names, so a file counts once.
    found = {file.name: file for store in sorted(stores) for file in in_store(storage, db, store)}
    return list(found.values())


def reserve_names(db: Database, files: Iterable[StrayFile]) -> None:
    """Makes sure that no later lease gets a number that one of these files has in its name."""
    crawl_id = meta.get(db, "id", "")
    if used := [lease for file in files if (lease := names.lease_of(crawl_id, file.name))]:
        leases.skip_past(db, max(used))


def notices(db: Database, files: list[StrayFile]) -> Iterator[str]:
    """What a crawl tells its user. An orphan is mentioned only once, as it needs no action."""
    if unknown := [file for file in files if not file.is_orphan]:
        yield (
            f"The archive has {_amount(unknown, 'WARC file')} that the table does not know, such as"
            f" {unknown[0].name}. Was the table restored from a backup? Nothing is overwritten, and"
            " `gossamer check --repair` takes in the pages that have not been fetched again by then."
        )
    told: set[str] = set(meta.get(db, "orphans_told", [], list[str]))
    if new := [file for file in files if file.is_orphan and file.name not in told]:
        mark_as_told(db, files)
        yield (
            f"Records that the table had not committed are kept in {_amount(new, '*.orphan file')}."
            " That is normal after a kill, and their pages are fetched again. If you have restored"
            " the table from a backup, stop and run `gossamer check --repair` to take them in."
        )


def mark_as_told(db: Database, files: list[StrayFile]) -> None:
    with db.transaction():
        meta.put(db, "orphans_told", [file.name for file in files if file.is_orphan])


def _amount(files: list[StrayFile], noun: str) -> str:
    return f"{plural(len(files), noun)} ({format_size(sum(file.size for file in files))})"
