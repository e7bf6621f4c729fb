"""Reads a stored page in the form in which its versions are compared."""

from gossamer.frontier.recrawl.noise import SiteNoise
from gossamer.page.extract.comparison import Served
from gossamer.storage.secret_spans import without_secrets
from gossamer.table.crawl.loading import decode_saved_state
from gossamer.table.database import Database
from gossamer.table.history import captures
from gossamer.table.history.captures import HOLDS_A_PAGE, StoredCapture
from gossamer.table.history.points_in_time import present
from gossamer.table.history.reader import CaptureReader


def last_page(db: Database, site: int, key: int) -> StoredCapture | None:
    """The capture that holds the body of a URL's current page."""
    sql = f"SELECT max(id) FROM captures WHERE site = ? AND key = ? AND {HOLDS_A_PAGE} AND {present(db).captures}"
    ids = [number for (number,) in db.of_site(site, sql, site, key) if number is not None]
    return next(iter(captures.by_id(db, ids)), None)


def served(reader: CaptureReader, stored: StoredCapture) -> Served:
    found, capture = reader.sound(stored), stored.capture
    record = without_secrets(found.record)
    return Served(capture.url, capture.time, record.head, record.body, found.rendering)


def noise_of(db: Database, site: int) -> SiteNoise:
    rows = db.of_site(site, "SELECT saved_state FROM sites WHERE id = ?", site)
    return SiteNoise(decode_saved_state(rows[0][0]).noise if rows and rows[0][0] else {})
