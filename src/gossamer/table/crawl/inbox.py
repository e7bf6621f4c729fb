"""Links on their way to a site's worker, and the refused ones that may come back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from gossamer.model.reasons import Verdict
from gossamer.model.urls import Flag, Kind, Link, Refusal
from gossamer.table.db.database import Database, overwrite
from gossamer.table.db.rows import decode_link, encode, storable
from gossamer.web.rules import limits
from gossamer.web.urls.sites import site_id, sort_name

BATCH_LINKS = 2000


class FoundBy(NamedTuple):
    """The worker that found a new site, and its region if the placement keeps sites there."""

    lease: int | None = None
    region: str | None = None


_NOBODY = FoundBy()


def send_links(
    db: Database,
    checkpoint: int,
    outgoing: Mapping[str, Sequence[Link]],
    unseeded: Verdict | None,
    found_by: FoundBy = _NOBODY,
) -> None:
    """Puts links into their sites' inboxes.

    `unseeded` refuses the links to sites that the crawl does not have. With None, those join it.
    """
    ids = {name: site_id(name) for name in outgoing}
    known: dict[int, int] = dict(
        db.among("SELECT id, waiting + ready FROM sites WHERE id IN", list(ids.values()))
    )
    new_sites, links_by_site, refusals, woken = [], {}, [], []
    for name, links in outgoing.items():
        site = ids[name]
        if not known.get(site) and not (
            links := [k for k in links if not k.flags & Flag.SCORE_ONLY]
        ):
            continue
        if site in known:
            woken.append(site)
        else:
            if unseeded and not any(k.flags & Flag.SEED or k.kind != Kind.PAGE for k in links):
                refusals += [Refusal(site, link, unseeded) for link in links]
                continue
            seeded = int(any(link.flags & Flag.SEED for link in links))
            new_sites.append(
                (site, name, sort_name(name), checkpoint, 1, seeded, checkpoint, *found_by)
            )
        links_by_site[site] = links
    if new_sites:
        db.insert(
            "sites (id, name, sort_name, change_seq, ready, seeded, checkpoint, found_by, region)",
            sorted(new_sites),
        )
        db.allocate("sites", len(new_sites))
    deliver(db, checkpoint, links_by_site, woken)
    if refusals and db.allocate("refused_links", len(refusals)) < limits.REFUSALS:
        keep_refusals(db, checkpoint, refusals)


def deliver(
    db: Database, checkpoint: int, links_by_site: Mapping[int, Sequence[Link]], woken: Sequence[int]
) -> None:
    """Writes the inbox rows. `woken` names the sites that existed before, and now have work."""
    batches = [
        (site, encode(links[start : start + BATCH_LINKS]))
        for site, links in links_by_site.items()
        for start in range(0, len(links), BATCH_LINKS)
    ]
    if batches:
        numbered = enumerate(batches, db.allocate("last_batch", len(batches)))
        rows = [(site, number, links, checkpoint) for number, (site, links) in numbered]
        db.insert("inbox (site, id, links, checkpoint)", rows)
        wake = "UPDATE sites SET ready = 1, change_seq = ?, checkpoint = ? WHERE id IN"
        db.among(wake, woken, checkpoint, checkpoint)


def keep_refusals(db: Database, checkpoint: int, refusals: Iterable[Refusal]) -> None:
    rows = {
        (site, link.key): (
            *(site, link.key, link.url, str(verdict.reason), storable(verdict.detail)),
            *(encode(msgspec.structs.replace(link, url="", key=0, referer="")), checkpoint),
        )
        for site, link, verdict in refusals
    }
    # A refusal that a wider setting could lift is never replaced by a nofollow, which none could.
    replace = overwrite("site, key", "reason, detail, link, checkpoint")
    db.insert(
        "refusals (site, key, url, reason, detail, link, checkpoint)",
        sorted(rows.values()),
        f"{replace} WHERE excluded.reason NOT IN (refusals.reason, 'nofollow')",
    )


def refused_links(db: Database, where: str, *values: object, limit: int) -> list[tuple[int, Link]]:
    """Returns refused links by site and key, without those whose URL joined the crawl later."""
    rows = db.rows(
        f"SELECT site, key, url, link FROM refusals r WHERE {where} AND NOT EXISTS"
        " (SELECT 1 FROM urls u WHERE u.site = r.site AND u.key = r.key)"
        " ORDER BY site, key LIMIT ?",
        *values,
        limit,
    )
    return [
        (site, msgspec.structs.replace(decode_link(link), url=url, key=key))
        for site, key, url, link in rows
    ]
