"""Pages and assets as the files that their servers sent."""

from pathlib import Path

from gossamer.fetch.codings import decode
from gossamer.frontier.recrawl.versions import GONE_STATUSES
from gossamer.jobs.bundles import sound_captures
from gossamer.jobs.file_names import UniquePaths, original_path
from gossamer.jobs.session import Relation, Session
from gossamer.log import logger
from gossamer.model.urls import Kind
from gossamer.web.media import sniff

_LARGEST_DECODED = 1 << 30
# For each page or asset that is not gone: its latest good capture, and the one that has the body.
LATEST_FILES = f"""
    SELECT c.id AS latest, body.id AS capture FROM _captures c
    JOIN _captures body ON (body.site, body.key, body.time) = (c.site, c.key, coalesce(c.original, c.time))
    WHERE body.status BETWEEN 200 AND 299 AND c.id IN (
        SELECT max(id) FROM _captures WHERE kind IN ({Kind.PAGE}, {Kind.ASSET})
            AND (status BETWEEN 200 AND 299 AND status <> 206 AND truncated IS NULL
                OR original IS NOT NULL OR status IN {GONE_STATUSES})
        GROUP BY key)"""


def write_files(session: Session, ids: Relation, folder: Path) -> int:
    paths, count = UniquePaths(), 0
    folder.mkdir()
    for found in sound_captures(session, ids):
        capture, head = found.stored.capture, found.record.head
        sent = found.record.body
        body, too_large, damaged = decode(head, sent, max(len(sent), _LARGEST_DECODED))
        if too_large or damaged:
            reason = "is over 1 GiB when decoded" if too_large else "has a damaged content coding"
            logger.warning("Left out %s, which %s.", capture.url, reason)
            continue
        mime = sniff(capture.mime or "", body)
        path = folder / original_path(paths, capture.url, mime, head.first("content-disposition"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        count += 1
    return count
