"""The log of a large site's deferred links. frontier/links/deferred.py says what it is for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from isal import isal_zlib

from gossamer.frontier.journal import SiteChange
from gossamer.frontier.links.deferred import bucket_of
from gossamer.model.urls import Link
from gossamer.table.database import Database
from gossamer.table.layout.rows import decode_links, encode


def write(db: Database, checkpoint: int, changes: Sequence[SiteChange]) -> None:
    rows = []
    for site, change in ((own.site, own.deferred) for own in changes if own.deferred):
        for bucket, last_id in change.merged.items():
            sql = "DELETE FROM deferred_links WHERE site = ? AND bucket = ? AND id <= ?"
            db.run(sql, site, bucket, last_id)
        rows += [(site, n, len(links), _packed(links)) for n, links in change.added.items()]
    numbered = zip(db.sealing.new_ids("last_batch", len(rows)), rows, strict=True)
    db.insert(
        "deferred_links (id, site, bucket, size, links, checkpoint)",
        [(number, *row, checkpoint) for number, row in numbered],
    )


def _packed(links: Sequence[Link]) -> bytes:
    return isal_zlib.compress(encode(links), 1)


def links_in(stored: bytes) -> list[Link]:
    return decode_links(isal_zlib.decompress(stored))


def sizes(db: Database, sites: Sequence[int]) -> Mapping[int, Mapping[int, int]]:
    """For each site, the number of links in each bucket."""
    found: dict[int, Counter[int]] = defaultdict(Counter)
    sql = "SELECT site, bucket, size FROM deferred_links WHERE site IN"
    for site, bucket, size in db.among(sql, sites):
        found[site][bucket] += size
    return found


def read(db: Database, site: int, bucket: int, after: int) -> tuple[list[Link], int | None]:
    """Returns a bucket's links, and the id of the last row."""
    sql = (
        "SELECT id, links FROM deferred_links WHERE site = ? AND bucket = ? AND id > ? ORDER BY id"
    )
    rows = db.rows(sql, site, bucket, after)
    return [link for _, links in rows for link in links_in(links)], rows[-1][0] if rows else None


def find(db: Database, site: int, keys: set[int]) -> Iterator[Link]:
    for bucket in set(map(bucket_of, keys)):
        yield from (link for link in read(db, site, bucket, 0)[0] if link.key in keys)
