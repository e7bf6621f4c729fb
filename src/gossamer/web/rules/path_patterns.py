"""Path patterns with `*` and `$`, as robots.txt and tdmrep.json write them."""

import re
from collections.abc import Iterable
from typing import Generic, TypeVar
from urllib.parse import quote

from gossamer.web.urls.keys import normalise_escapes

_LEFT_AS_WRITTEN = "!$%&()*+,/:;=?@[]|"
_NEEDS_NORMALISING = re.compile(r"[^A-Za-z0-9._~/-]")

Rule = TypeVar("Rule", bound=tuple[object, ...])


class PathPatterns(Generic[Rule]):
    """Finds the greatest of the rules whose pattern matches a path."""

    __slots__ = ("_lengths", "_prefixes", "_wildcards")

    def __init__(self, rules: Iterable[tuple[str, Rule]]) -> None:
        """Each rule comes with its pattern, as `pattern_from` gives it."""
        self._prefixes: dict[str, Rule] = {}
        self._wildcards: list[tuple[Rule, list[str], bool]] = []
        for pattern, rule in rules:
            anchored = pattern.endswith("$")
            parts = [part.replace("$", "%24") for part in pattern.removesuffix("$").split("*")]
            if len(parts) == 1 and not anchored:
                self._prefixes[parts[0]] = max(rule, self._prefixes.get(parts[0], rule))
            else:
                self._wildcards.append((rule, parts, anchored))
        self._lengths = sorted({len(prefix) for prefix in self._prefixes})
        self._wildcards.sort(reverse=True)

    def best(self, path: str) -> Rule | None:
        if not (self._prefixes or self._wildcards):
            return None
        path = _normalise(path).replace("*", "%2A").replace("$", "%24")
        best = None
        for length in self._lengths:
            if length > len(path):
                break
            if (rule := self._prefixes.get(path[:length])) and (not best or rule > best):
                best = rule
        for rule, parts, anchored in self._wildcards:
            if best and rule < best:
                break
            if _matches(parts, anchored, path):
                return rule
        return best


def pattern_from(written: str) -> str:
    return _normalise(written if written.startswith(("/", "*")) else f"/{written}")


def _normalise(path: str) -> str:
    if not _NEEDS_NORMALISING.search(path):
        return path
    return normalise_escapes(quote(path, _LEFT_AS_WRITTEN, errors="surrogateescape"))


def _matches(parts: list[str], anchored: bool, path: str) -> bool:
    """Matches each literal part at its first occurrence, so there is no backtracking."""
    if not path.startswith(parts[0]):
        return False
    position = len(parts[0])
    if len(parts) == 1:
        return position == len(path)
    for part in parts[1:-1] if anchored else parts[1:]:
        position = path.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return not anchored or path.endswith(parts[-1], position)
