"""Links on their way to a site's worker, and the refused ones that may come back."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from gossamer.model.urls import Link, Refusal
from gossamer.table.db.database import Database, overwrite
from gossamer.table.db.rows import encode, storable

BATCH_LINKS = 2000


def deliver(
    db: Database, checkpoint: int, links_by_site: Mapping[int, Sequence[Link]], woken: Sequence[int]
) -> None:
    """For a checkpoint that runs alone, or holds the sites. `woken` names those that existed before."""
    add_batches(db, checkpoint, links_by_site)
    wake = "UPDATE sites SET ready = 1, change_seq = ?, checkpoint = ? WHERE id IN"
    db.among(wake, woken, checkpoint, checkpoint)


def add_batches(db: Database, checkpoint: int, links_by_site: Mapping[int, Sequence[Link]]) -> None:
    batches = [
        (site, encode(links[start : start + BATCH_LINKS]))
        for site, links in links_by_site.items()
        for start in range(0, len(links), BATCH_LINKS)
    ]
    numbered = zip(db.new_ids("last_batch", len(batches)), batches, strict=True)
    rows = [(site, number, links, checkpoint) for number, (site, links) in numbered]
    db.insert("inbox (site, id, links, checkpoint)", rows)


def keep_refusals(db: Database, checkpoint: int, refusals: Iterable[Refusal]) -> None:
    rows = {
        (site, link.key): (
            *(site, link.key, link.url, str(verdict.reason), storable(verdict.detail)),
            *(encode(msgspec.structs.replace(link, url="", key=0, referer="")), checkpoint),
        )
        for site, link, verdict in refusals
    }
    # Sorted rows cannot deadlock with another worker's.
    # A nofollow replaces no other reason, as that one also refused a link which may be followed.
    replace = overwrite("site, key", "reason, detail, link, checkpoint")
    db.insert(
        "refusals (site, key, url, reason, detail, link, checkpoint)",
        sorted(rows.values()),
        f"{replace} WHERE excluded.reason NOT IN (refusals.reason, 'nofollow')",
    )
