"""Lists which URLs are seeds."""

from collections.abc import Iterator

from gossamer.model.urls import Flag
from gossamer.table.database import Database
from gossamer.web.urls.keys import key_of


def seed_keys(db: Database) -> Iterator[int]:
    """A bare host name stands for its HTTP form too, which is tried if HTTPS fails."""
    with db.transaction(write=False):
        for rows in db.stream_everywhere("SELECT key, url, flags FROM seeds"):
            for key, url, flags in rows:
                yield key
                if flags & Flag.SCHEME_GUESSED:
                    yield key_of(url.replace("https", "http", 1))


def seed_urls(db: Database) -> list[str]:
    return [url for (url,) in db.everywhere("SELECT url FROM seeds")]
