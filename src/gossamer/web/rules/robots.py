"""robots.txt, by RFC 9309, with Crawl-delay and Sitemap."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from gossamer.web.rules import limits
from gossamer.web.urls.keys import normalise_escapes

_FIELD = re.compile(
    r"\s*(user[-_ ]?agent|allow|dis+al+ow|crawl[-_ ]?delay|site-?map)(?:\s*:|\s)\s*(.*)", re.I
)
_PRODUCT = re.compile(r"[A-Za-z0-9_-]+|\*(?=\s|$)")
_SECONDS = re.compile(r"\d*\.?\d+")
_LEFT_AS_WRITTEN = "!$%&()*+,/:;=?@[]|"
_NEEDS_NORMALISING = re.compile(r"[^A-Za-z0-9._~/-]")

_Field = tuple[int, str, str]  # a line's number, the first letter of its name, and its value


class Rule(NamedTuple):
    """An Allow or Disallow line, ordered by precedence: the longest wins, and Allow wins a tie."""

    length: int
    allows: bool
    line: int
    pattern: str

    def __str__(self) -> str:
        return f"line {self.line}: {'Allow' if self.allows else 'Disallow'}: {self.pattern[:200]}"


def product_token(user_agent: str) -> str:
    """The name by which robots.txt addresses us, also inside a browser-style user agent."""
    compatible = re.search(r"compatible;\s*([\w-]+)", user_agent)
    name = _PRODUCT.match(compatible[1] if compatible else user_agent)
    return name[0].lower() if name else "gossamer"


class Robots:
    """The rules, Crawl-delay and sitemaps that one robots.txt gives to our user agent."""

    def __init__(self, body: bytes, token: str) -> None:
        self.crawl_delay = 0.0
        self._prefixes: dict[str, Rule] = {}
        self._wildcards: list[tuple[Rule, list[str], bool]] = []
        fields = list(_fields(_text(body)))
        self.sitemaps = [value for _, name, value in fields if name == "s"]
        # RFC 9309 lets only a rule end a list of agents. Authors who write a Crawl-delay mean it for
        # the agents just above it, so there any line ends the list.
        for number, name, value in _lines_for(fields, token.lower(), ended_by="ad"):
            if name in "ad" and value:
                self._add(value, name == "a", number)
        for _, name, value in _lines_for(fields, token.lower(), ended_by="adcs"):
            if name == "c" and (seconds := _SECONDS.match(value.replace(",", "."))):
                self.crawl_delay = max(self.crawl_delay, float(seconds[0][:12]))
        self._lengths = sorted({len(prefix) for prefix in self._prefixes}, reverse=True)
        self._wildcards.sort(reverse=True)

    def _add(self, value: str, allows: bool, line: int) -> None:
        pattern = _normalise(value if value.startswith(("/", "*")) else f"/{value}")
        rule = Rule(length=len(pattern), allows=allows, line=line, pattern=pattern)
        anchored = pattern.endswith("$")
        parts = [part.replace("$", "%24") for part in pattern.removesuffix("$").split("*")]
        if len(parts) == 1 and not anchored:
            self._prefixes[parts[0]] = max(rule, self._prefixes.get(parts[0], rule))
        else:
            self._wildcards.append((rule, parts, anchored))

    def forbids(self, path: str) -> Rule | None:
        """The rule that disallows this path and query, if one does."""
        if not (self._prefixes or self._wildcards) or path == "/robots.txt":
            return None
        path = _normalise(path).replace("*", "%2A").replace("$", "%24")
        best = None
        for length in self._lengths:
            if length <= len(path) and (best := self._prefixes.get(path[:length])):
                break
        for rule, parts, anchored in self._wildcards:
            if best and rule < best:
                break
            if _matches(parts, anchored, path):
                best = rule
                break
        return best if best and not best.allows else None


def _fields(text: str) -> Iterator[_Field]:
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if field := _FIELD.match(line.partition("#")[0]):
            yield number, field[1][0].lower(), field[2].strip()


def _lines_for(fields: Iterable[_Field], token: str, ended_by: str) -> list[_Field]:
    """The lines of the groups that name us or, if there are none, of those for `*`."""
    groups: dict[str, list[_Field]] = {}
    agents: set[str] = set()
    is_ended = False
    for field in fields:
        if field[1] != "u":
            is_ended = is_ended or field[1] in ended_by
            for named in agents:
                groups[named].append(field)
            continue
        if is_ended:
            agents, is_ended = set(), False
        if (agent := _PRODUCT.match(field[2])) and agent[0].lower() in (token, "*"):
            agents.add(agent[0].lower())
            groups.setdefault(agent[0].lower(), [])
    return groups.get(token, groups.get("*", []))


def _text(body: bytes) -> str:
    if len(body) > limits.ROBOTS_BYTES:
        # Cut at a line end, because a truncated rule would match more than its author meant.
        body = body[: body.rfind(b"\n", 0, limits.ROBOTS_BYTES) + 1]
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        return body.decode("utf-16", "replace")
    return re.sub(rb"\A\xef(\xbb\xbf?)?", b"", body).decode("utf-8", "surrogateescape")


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
