"""Messages on their way to a site's worker, and the refused ones that may come back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from gossamer.frontier.commands import Command
from gossamer.model.messages import Message, Notice
from gossamer.model.urls import Link, Refusal
from gossamer.table.database import Database
from gossamer.table.db.connection import overwrite
from gossamer.table.layout.rows import encode, storable

BATCH_LINKS = 2000
_NO_LINK: Any = Notice | Command
# One union cannot have structs of both layouts, so the maps get their types in a second step.
_decode_batch = msgspec.msgpack.Decoder(list[Link | dict[str, Any]]).decode


def messages_in(batch: bytes | msgspec.Raw) -> list[Any]:
    """Each is a `Message` or a `Command`."""
    return [
        item if isinstance(item, Link) else msgspec.convert(item, _NO_LINK)
        for item in _decode_batch(batch)
    ]


def links_in(batch: bytes) -> list[Link]:
    return [item for item in _decode_batch(batch) if isinstance(item, Link)]


def deliver(
    db: Database, checkpoint: int, links_by_site: Mapping[int, Sequence[Link]], woken: Sequence[int]
) -> None:
    """For a checkpoint that runs alone, or holds the sites. `woken` names those that existed before."""
    add_batches(db, checkpoint, {(site, 0): links for site, links in links_by_site.items()})
    wake = "UPDATE sites SET ready = 1, change_seq = ?, checkpoint = ? WHERE id IN"
    db.among(wake, woken, checkpoint, checkpoint)


def wake_later(db: Database, checkpoint: int, sites: Sequence[int]) -> None:
    """Has the sites woken when the checkpoint is sealed, as another worker may hold their rows."""
    db.insert(
        "site_updates (site, name, sort_name, has_links, seeded, standing, linked_by, checkpoint)",
        [(site, "", "", 1, 0, 0.0, 0, checkpoint) for site in sites],
    )


def add_batches(
    db: Database, checkpoint: int, links_by_inbox: Mapping[tuple[int, int], Sequence[Message]]
) -> None:
    """An inbox is named by its site and its partition."""
    batches = [
        (*inbox, encode(links[start : start + BATCH_LINKS]))
        for inbox, links in links_by_inbox.items()
        for start in range(0, len(links), BATCH_LINKS)
    ]
    numbered = zip(db.sealing.new_ids("last_batch", len(batches)), batches, strict=True)
    rows = [(number, *batch, checkpoint) for number, batch in numbered]
    db.insert("inbox (id, site, part, links, checkpoint)", rows)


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
