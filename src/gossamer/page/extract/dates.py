"""Reads a date as pages write it. A time without a zone is taken as UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from email.utils import parsedate_tz
from html import escape
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from turbohtml.extract import DateExtraction, dates

_LONGEST = 200
_DAY = timedelta(days=1)  # around noon in UTC, this covers that day in nearly every zone
# A year outside these is a placeholder, such as 0001 or 9999.
_EARLIEST, _LATEST = date(1000, 1, 1), date(2200, 1, 1)
_WINDOW = DateExtraction(min_date=_EARLIEST, max_date=_LATEST)
_UNIX_TIME = re.compile(r"(1\d{9})(?:\d{3})?", re.A)
_YEAR = re.compile(r"\d{4}")
_EAST_ASIAN_DAY = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
# The standard library knows only the zones of North America.
_ZONES = {"CET": "+0100", "CEST": "+0200", "EET": "+0200", "EEST": "+0300", "BST": "+0100",
          "MSK": "+0300", "JST": "+0900", "KST": "+0900", "AEST": "+1000", "AEDT": "+1100"}  # fmt: skip
# These names hold all year, so their offset depends on the day.
_REGIONS = {"ET": "New_York", "CT": "Chicago", "MT": "Denver", "PT": "Los_Angeles"}
_CLOCK = re.compile(
    r"(?<![\d:+])(?P<hour>[01]?\d|2[0-3])[:h](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?"
    r"\s*(?:(?P<half>[AaPp])\.?[Mm]\b\.?)?\s*"
    r"(?:(?:GMT|UTC|Z)?\s*(?P<offset>[+-][01]\d:?[0-5]\d)|(?P<zone>[A-Z]{3,4}|[ECMP]T)\b)?"
)


def first_moment(texts: Iterable[str]) -> datetime | None:
    """The first date. If it is only a day, a later text may give the time on that day."""
    moments = filter(None, map(moment_of, texts))
    if (first := next(moments, None)) is None or first.time() != time():
        return first
    noon = first + timedelta(hours=12)
    return next((m for m in moments if m.time() != time() and abs(m - noon) < _DAY), first)


def moment_of(text: str) -> datetime | None:
    text = " ".join(text.split())
    if len(text) > _LONGEST or not _YEAR.search(text):
        return None
    if match := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(match[1]), UTC)
    try:
        moment: datetime | None = datetime.fromisoformat(text)
    except ValueError:
        moment = _from_words(text)
    if moment is None or not _EARLIEST <= moment.date() <= _LATEST:
        return None
    moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    # Zero in Unix time is a placeholder too.
    return moment if moment.timestamp() else None


def _from_words(text: str) -> datetime | None:
    text = _EAST_ASIAN_DAY.sub(r" \1-\2-\3 ", text)
    clock = _CLOCK.search(text)
    day = f"{text[: clock.start()].removesuffix('T')} {text[clock.end() :]}" if clock else text
    if not (found := dates(f"<time>{escape(day)}</time>", _WINDOW)):
        return None
    try:
        moment = datetime.fromisoformat(found.date)
    except ValueError:
        return None
    if clock and (city := _REGIONS.get(clock["zone"])):
        with suppress(ZoneInfoNotFoundError):
            moment = moment.replace(tzinfo=ZoneInfo(f"America/{city}"))
    return moment + _since_midnight(clock) if clock else moment


def _since_midnight(clock: re.Match[str]) -> timedelta:
    """The time of day, less the offset of its zone."""
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] in "Pp")
    zone = (clock["offset"] or clock["zone"] or "UTC").replace(":", "")
    in_zone = parsedate_tz(f"1 Jan 2000 00:00 {_ZONES.get(zone, zone)}")
    offset = (in_zone and in_zone[9]) or 0
    return timedelta(
        hours=hour, minutes=int(clock["minute"]), seconds=int(clock["second"] or 0) - offset
    )
