"""The links that stay on a host but leave the scope: one row for each site and checkpoint.

A link may be in several rows. If it also has a row in `refusals`, that gives the reason, unless it
is only nofollow.
"""

from collections.abc import Iterator, Sequence
from heapq import nsmallest

import msgspec
from isal import isal_zlib

from gossamer.frontier.journal import SiteChange
from gossamer.frontier.links.out_of_scope import OutOfScopeLinks, unpack_keys
from gossamer.model.urls import Link
from gossamer.table.database import Database
from gossamer.table.layout.rows import encode

_decode_pages = msgspec.msgpack.Decoder(list[OutOfScopeLinks]).decode


def write(db: Database, checkpoint: int, changes: Sequence[SiteChange]) -> None:
    rows = [(own.site, *_packed(own.out_of_scope)) for own in changes if own.out_of_scope]
    numbered = zip(db.sealing.new_ids("last_batch", len(rows)), rows, strict=True)
    db.insert(
        "out_of_scope (id, site, keys, pages, checkpoint)",
        [(number, *row, checkpoint) for number, row in numbered],
    )


def _packed(pages: Sequence[OutOfScopeLinks]) -> tuple[bytes, bytes]:
    without_keys = [msgspec.structs.replace(page, keys=b"") for page in pages]
    return b"".join(page.keys for page in pages), isal_zlib.compress(encode(without_keys), 1)


def links_in(site: int, keys: bytes, pages: bytes) -> Iterator[Link]:
    """Unpacks a row."""
    each_key = unpack_keys(keys)
    for page in _decode_pages(isal_zlib.decompress(pages)):
        yield from page.links(site, each_key)


def links_of(db: Database, site: int) -> Iterator[Link]:
    sql, after = "SELECT id, keys, pages FROM out_of_scope WHERE site = ? AND id > ?", 0
    while rows := db.rows(f"{sql} ORDER BY id LIMIT 100", site, after):
        for after, keys, pages in rows:  # noqa: B007
            yield from links_in(site, keys, pages)


def distinct_links(db: Database, site: int, after: int | None) -> Iterator[Link]:
    """Yields each link once, from the one after that key. Earlier rows are not unpacked."""
    seen: set[int] = set()
    sql, last = "SELECT id, keys FROM out_of_scope WHERE site = ? AND id > ?", 0
    while rows := db.rows(f"{sql} ORDER BY id LIMIT 100", site, last):
        for last, keys in rows:
            new = [key for key in dict.fromkeys(unpack_keys(keys)) if key not in seen]
            seen.update(new)
            if after is not None:
                if after not in seen:
                    continue
                new, after = new[new.index(after) + 1 :], None
            if wanted := set(new):
                select = "SELECT pages FROM out_of_scope WHERE site = ? AND id = ?"
                for link in links_in(site, keys, db.value(select, site, last)):
                    if link.key in wanted:
                        wanted.remove(link.key)
                        yield link


def find(db: Database, site: int, wanted: set[int]) -> dict[int, Link]:
    """Returns the first link that was refused for each of these keys, if there is one."""
    found: dict[int, Link] = {}
    for number, keys in db.rows(
        "SELECT id, keys FROM out_of_scope WHERE site = ? ORDER BY id", site
    ):
        if here := wanted.intersection(unpack_keys(keys)).difference(found):
            sql = "SELECT pages FROM out_of_scope WHERE site = ? AND id = ?"
            for pages in db.column(sql, site, number):
                links = [link for link in links_in(site, keys, pages) if link.key in here]
                found |= {link.key: link for link in reversed(links)}
    return found


def least_keys(db: Database, site: int, count: int) -> list[int]:
    rows = db.column("SELECT keys FROM out_of_scope WHERE site = ?", site)
    return nsmallest(count, set(unpack_keys(b"".join(rows))))
