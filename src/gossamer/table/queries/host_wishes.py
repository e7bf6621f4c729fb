"""Applies the hosts' latest opt-outs to their captures, however long ago those were fetched."""

import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache

from gossamer.table.db.connection import Row
from gossamer.web.rules.host_wishes import host_signals, robots_with_wishes
from gossamer.web.rules.robots import Robots
from gossamer.web.rules.signals import FROM_HOST
from gossamer.web.rules.tdmrep import TdmRep
from gossamer.web.urls.parts import origin_of

HOST_COLUMNS = "site, number, origin, robots, tdmrep"


class HostWishes:
    """Holds the rules of the hosts that have any. `hosts` are batches of HOST_COLUMNS."""

    def __init__(self, hosts: Iterable[Sequence[Row]], token: str) -> None:
        # Very many hosts serve the file that their CDN writes for them.
        @lru_cache(256)
        def read_robots(stored: bytes) -> Robots | None:
            return robots_with_wishes(zlib.decompress(stored), token)

        self._rules: dict[str, tuple[Robots | None, TdmRep | None]] = {}
        for batch in hosts:
            for _, _, origin, robots, tdmrep in batch:
                rules = (
                    read_robots(robots) if robots else None,
                    TdmRep(zlib.decompress(tdmrep)) if tdmrep else None,
                )
                if any(rules):
                    self._rules[origin] = rules

    def updated(self, url: str, signals: int) -> int:
        rules = self._rules.get(origin_of(url))
        return signals & ~FROM_HOST | (host_signals(*rules, url) if rules else 0)
