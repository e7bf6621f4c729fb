"""Looks up the location of an IP address in an MMDB file."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from gossamer.errors import UsageError


def open_hints(path: str) -> Callable[[str], str | None]:
    """Returns a function that gives an address's country and continent codes, such as "de eu"."""
    if not path:
        return lambda address: None
    try:
        import maxminddb
    except ImportError:
        raise UsageError("--geoip needs an extra: pip install '.[geoip]'") from None
    try:
        reader = maxminddb.open_database(path)
    except (OSError, ValueError, maxminddb.InvalidDatabaseError):
        raise UsageError(f"--geoip {path} cannot be read as an MMDB file") from None

    @lru_cache(maxsize=4096)
    def hint_for(address: str) -> str | None:
        try:
            record: Any = reader.get(address)
            return f"{record['country']['iso_code']} {record['continent']['code']}".lower()
        except (ValueError, TypeError, KeyError):
            return None

    return hint_for
