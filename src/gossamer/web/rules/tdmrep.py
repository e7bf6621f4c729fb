"""tdmrep.json, in which a host reserves text and data mining by the W3C's TDMRep."""

import msgspec

from gossamer.web.rules.path_patterns import PathPatterns, pattern_from
from gossamer.web.text import decode

TDMREP_PATH = "/.well-known/tdmrep.json"


class TdmRep:
    """The rules of one tdmrep.json. Anything else, such as an error page, has none."""

    def __init__(self, body: bytes) -> None:
        rules = [
            (pattern_from(location), (-number, value in (1, "1")))
            for number, entry in enumerate(_entries(body))
            if isinstance(entry, dict)
            and isinstance(location := entry.get("location"), str)
            and (value := entry.get("tdm-reservation")) is not None
        ]
        self.has_rules = bool(rules)
        self._rules = PathPatterns(rules)

    def reserves(self, path: str) -> bool:
        """The first rule that matches decides, and not the longest as in robots.txt."""
        rule = self._rules.best(path)
        return rule is not None and rule[1]


def _entries(body: bytes) -> list[object]:
    try:
        found = msgspec.json.decode(decode(body, "utf-8"))
    except (msgspec.DecodeError, RecursionError):
        return []
    # An author who leaves out the brackets around a single rule still means it.
    return found if isinstance(found, list) else [found]
