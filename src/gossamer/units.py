"""Counts, sizes, durations and times, as people type and read them."""

import re
from datetime import UTC, datetime

_QUANTITY = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z]*)", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,_]\d{3})+", re.ASCII)
_SECONDS = {
    "": 1.0,
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 604800.0),
}
_BYTES = {"": 1, "b": 1}
for _power, _prefix in enumerate("kmgt", 1):
    _BYTES |= {_prefix: 1000**_power, f"{_prefix}b": 1000**_power, f"{_prefix}ib": 1024**_power}
_LARGEST = 10**18  # fits the table's 64-bit columns


def parse_count(text: str) -> int:
    text = text.strip()
    digits = re.sub("[,_]", "", text) if _GROUPED.fullmatch(text) else text
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        raise ValueError(f'"{text}" is not a whole number, such as 500')
    return int(digits)


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `0.5s`, `2h` or `1h30m`."""
    lowered = text.strip().lower()
    parts = _QUANTITY.findall(lowered)
    units = [unit for _, unit in parts]
    well_formed = parts and not _QUANTITY.sub("", lowered).strip() and set(units) <= _SECONDS.keys()
    if well_formed and (len(parts) == 1 or all(units)):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
        if seconds < 1e10:
            return seconds
    raise ValueError(f'"{text}" is not a duration, such as 0.5, 90s, 20m, 2h or 7d')


def parse_size(text: str) -> int:
    """Bytes, from `500k`, `50G` or `1.5GiB`."""
    match = _QUANTITY.fullmatch(text.strip().lower())
    if not match or match[2] not in _BYTES or float(match[1]) * _BYTES[match[2]] > _LARGEST:
        raise ValueError(f'"{text}" is not a size, such as 500k, 10M or 50G')
    return round(float(match[1]) * _BYTES[match[2]])


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def format_duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.3g} s"


def format_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def parse_time(text: str, now: float, *, inclusive: bool = False) -> float:
    """A date or time, in UTC unless it says otherwise, or a duration ago.

    With `inclusive`, a time that is given to the second stands for the end of that second.
    """
    text = text.strip()
    if not re.match(r"\d{4}-", text):
        if not re.search("[a-z]", text, re.I):
            raise ValueError(f'"{text}" has no unit')
        return now - parse_duration(text.lower().removesuffix("ago"))
    moment = datetime.fromisoformat(text)
    slack = 0.000001 if "." in text else 0.999999
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + slack * inclusive
