"""Dates, clock times and ages in text, and whether the passing of time explains a new one."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

_SLACK = 20  # seconds between the making of a page and its fetch
_OFFSETS = [
    *range(-12 * 3600, 14 * 3600 + 1, 3600),
    *(int(hours * 3600) for hours in (-3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5)),
]
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_NAME = r"[^\W\d_]{3,12}\.?"  # of a month or a weekday, in any language
_WEEKDAY = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? |{_NAME}, (?=\d\d?\.? \D|\d\d?\.\d|\D))"
)
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
_DATE = (
    rf"{_WEEKDAY}?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)"
    r"|\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]"
    rf"|{_DAY}[ -](?:de |of )?{_NAME},?[ -](?:de )?\d{{4}}|{_NAME} {_DAY},? \d{{4}})(?!\d)"
)
_CLOCK = (
    r"(?<![\d:])(?P<hour>\d\d?)[:時时](?P<minute>[0-5]\d)分?(?::?(?P<second>[0-5]\d)秒?(?:[.,]\d+)?)?"
    r"(?!\d)(?P<meridiem> ?[ap]\.?m\b)?"
)
_ANY_CLOCK = re.sub(r"\?P<\w+>", "?:", _CLOCK)
_ZONE = r"(?:Z\b| ?[-+]\d\d:?\d\d\b| (?-i:[A-Z]{1,4}T|UTC)\b)?"
_BETWEEN = r"(?:T|,? (?:[^\W\d]{1,3} |[-@] )?)?"
_NUMERIC = r"20\d{12}|1\d{9}(?:\d{3}){0,3}(?:\.\d+)?"  # 20260131120000, or Unix time
TIME = (
    rf"{_DATE}(?:{_BETWEEN}{_ANY_CLOCK}{_ZONE})?|{_ANY_CLOCK}{_ZONE}(?:{_BETWEEN}{_DATE})?"
    rf"|(?:{_NUMERIC})(?![a-z0-9])"
)
_READ_CLOCK = re.compile(_CLOCK + _ZONE, re.I)

# How the names of the units begin, with each unit's length in seconds.
_UNITS = {
    "sec|sek|seg|сек|s\\b|秒|초": 1,
    "min|мин|m\\b|分|분": 60,
    "hour|hr|stund|std|heure|hora|or[ae]|uur|godz|timm|час|h\\b|小时|小時|時間|시간": 3600,
    "day|tag|jour|d[ií]a|giorn|dag|dni|dzie|дн|день|d\\b|天|日|일": 86400,
    "week|wk|woche|sema|settim|weken|ty[dg]|veck|недел|w\\b|周|週|주": 7 * 86400,
    "mo|m[eê]s|maand|miesi|månad|месяц|[个個ヶかカ]月|개월": 30 * 86400,
    "year|yr|jahr|an|año|jaar|rok|lat|år|год|лет|y\\b|年|년": 365 * 86400,
}
_ONE = r"(?:an?|one|a few|eine[mr]|un[ea]?|uma?|een)\b"
_SPAN = rf"(?:\d{{1,4}}|{_ONE}) ?(?:{'|'.join(_UNITS)})[a-zà-ÿа-я间間钟鐘]{{0,6}}"
_SPANS = rf"(?:(?:about|over|almost|less than|environ|etwa) )?{_SPAN}(?:,? (?:and )?{_SPAN}){{0,2}}"
_WORDED_AGES = {
    **dict.fromkeys(("just now", "now", "today", "heute", "gerade eben", "刚刚"), 0),
    **dict.fromkeys(("yesterday", "gestern", "hier", "ayer", "вчера", "昨天", "昨日"), 86400),
    "last week": 7 * 86400,
    "last month": 30 * 86400,
    "last year": 365 * 86400,
}
AGE = (
    rf"{_SPANS} ?(?:(?:ago|fa|geleden|temu|sedan|atrás|назад)\b|前|전)"
    rf"|(?:vor|il y a|hace|há) {_SPANS}|(?:{'|'.join(_WORDED_AGES)})\b"
)
_READ_SPAN = re.compile(rf"(\d+|\b{_ONE}) ?(?:{'|'.join(f'({unit})' for unit in _UNITS)})", re.I)


def has_grown(old_age: str, new_age: str, elapsed: float) -> bool:
    """Both match AGE. Words such as "today" also occur in prose, so they must fit the time."""
    old, new = _seconds(old_age), _seconds(new_age)
    if new_age.lower() in _WORDED_AGES:
        return old * 0.9 < new <= 2 * (old + elapsed) + 86400
    return new >= old


def _seconds(age: str) -> int:
    lengths = list(_UNITS.values())
    return _WORDED_AGES.get(age.lower(), 0) + sum(
        (int(span[1]) if span[1].isdecimal() else 1) * lengths[(span.lastindex or 2) - 2]
        for span in _READ_SPAN.finditer(age)
    )


def are_times_of_fetch(
    old: str, old_fetch: Sequence[float], new: str, new_fetch: Sequence[float]
) -> bool:
    """Whether each text, which matches TIME, gives the time of its own fetch, in one time zone.

    A fetch has a time by each clock that is known: the crawler's, and the server's.
    """
    for then, now in zip(old_fetch, new_fetch, strict=False):
        before, after = set(_offsets(old, then)), set(_offsets(new, now))
        if before & after:
            return True
        shifts = before and after and _clock_changes(int(then // 900), int(now // 900))
        if any(one in before and other in after for one, other in shifts or ()):
            return True
    return False


@lru_cache(64)
def _clock_changes(*quarter_hours: int) -> set[tuple[int, ...]]:
    """The offsets that each time zone had at these times. They differ if summer time began."""
    return {
        tuple(
            int((datetime.fromtimestamp(n * 900, zone).utcoffset() or timedelta()).total_seconds())
            for n in quarter_hours
        )
        for zone in _zones()
    }


@lru_cache(1)
def _zones() -> list[ZoneInfo]:
    return list(map(ZoneInfo, available_timezones()))


def _offsets(text: str, fetch: float) -> Iterator[int]:
    """The offsets from UTC at which the text gives the time of the fetch."""
    if re.fullmatch(_NUMERIC, text):
        if text[0] == "1":
            yield from [0] * (abs(int(text[:10]) - fetch) <= _SLACK)
            return
        text = "{}{}-{}-{} {}:{}:{}".format(*re.findall("..", text))
    clock = _READ_CLOCK.search(text)
    date = text.replace(clock[0], " ") if clock else text
    for offset in _OFFSETS:
        local = datetime.fromtimestamp(fetch + offset, UTC)
        if (not clock or _is_clock_of(clock, local)) and _is_date_of(date, local):
            yield offset


def _is_clock_of(clock: re.Match[str], local: datetime) -> bool:
    shown = int(clock["hour"]) * 3600 + int(clock["minute"]) * 60 + int(clock["second"] or 0)
    actual = local.hour * 3600 + local.minute * 60 + local.second
    behind = (actual - shown + _SLACK) % (43200 if clock["meridiem"] else 86400)
    return behind <= 2 * _SLACK + (0 if clock["second"] else 60)


def _is_date_of(date: str, local: datetime) -> bool:
    numbers = sorted(map(int, re.findall(r"\d+", date)))
    if len(numbers) == 2:  # the month has a name, which is checked if it is an English one
        named = [word[:3] for word in re.findall(r"\w+", date.lower()) if word[:3] in _MONTHS]
        return numbers == [local.day, local.year] and named[-1:] in ([], [_MONTHS[local.month - 1]])
    years = (local.year, local.year % 100)
    return not numbers or any(numbers == sorted((year, local.month, local.day)) for year in years)
