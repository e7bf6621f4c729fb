"""Reads the dates of headers, sitemaps, feeds and WARC records as Unix times.

A date without a zone is in UTC, and one that cannot be read is None.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


def parse_http_date(text: str) -> float | None:
    return _timestamp(parsedate_to_datetime, text)


def parse_iso_date(text: str) -> float | None:
    return _timestamp(datetime.fromisoformat, text)


def _timestamp(parse: Callable[[str], datetime], text: str) -> float | None:
    try:
        moment = parse(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
