"""robots.txt, by RFC 9309, with Crawl-delay, Sitemap, Content-Signal and Content-Usage."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from gossamer.web.rules import limits
from gossamer.web.rules.path_patterns import PathPatterns, pattern_from
from gossamer.web.rules.signals import ai_preferences
from gossamer.web.text import narrowed

_FIELD = re.compile(
    r"\s*(user[-_ ]?agent|allow|dis+al+ow|crawl[-_ ]?delay|site-?map|content-(?:signal|usage))"
    r"(?:\s*:|\s)\s*(.*)",
    re.I,
)
_PRODUCT = re.compile(r"[A-Za-z0-9_-]+|\*(?=\s|$)")
_SECONDS = re.compile(r"\d*\.?\d+")
_USAGE = "="  # stands for Content-Signal and Content-Usage, as "c" is Crawl-delay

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
    """The rules, Crawl-delay, sitemaps and opt-outs that one robots.txt gives to our user agent."""

    def __init__(self, body: bytes, token: str) -> None:
        self.crawl_delay = 0.0
        fields = list(_fields(_text(body)))
        self.sitemaps = [value for _, name, value in fields if name == "s"]
        # RFC 9309 lets only a rule end a list of agents. Authors who write a Crawl-delay or a use of
        # their content mean it for the agents just above it, so there any line ends the list.
        self._rules = PathPatterns(
            (pattern := pattern_from(value), Rule(len(pattern), name == "a", number, pattern))
            for number, name, value in _lines_for(fields, token.lower(), ended_by="ad")
            if name in "ad" and value
        )
        for _, name, value in _lines_for(fields, token.lower(), ended_by="adcs"):
            if name == "c" and (seconds := _SECONDS.match(value.replace(",", "."))):
                self.crawl_delay = max(self.crawl_delay, float(seconds[0][:12]))
        self.ai_uses = _ai_uses(fields, token.lower())

    def forbids(self, path: str) -> Rule | None:
        """The rule that disallows this path and query, if one does."""
        best = self._rules.best(path)
        return best if best and not best.allows and path != "/robots.txt" else None

    def refuses_ai(self, path: str) -> bool:
        """For each use the longest path decides, and a refusal wins a tie."""
        return any((rule := use.best(path)) and rule[1] for use in self.ai_uses)


def _ai_uses(fields: list[_Field], token: str) -> tuple[PathPatterns[tuple[int, bool]], ...]:
    """The rules for each use by AI that the file refuses somewhere."""
    if not any(name == _USAGE for _, name, _ in fields):
        return ()
    above_groups = takewhile(lambda field: field[1] != "u", fields)
    uses: dict[str, list[tuple[str, tuple[int, bool]]]] = {}
    for _, name, value in (*above_groups, *_lines_for(fields, token, ended_by=f"adcs{_USAGE}")):
        if name == _USAGE:
            path = value.split()[0] if value.startswith(("/", "*")) else ""
            pattern = pattern_from(path)
            for use, is_refused in ai_preferences(value[len(path) :]).items():
                uses.setdefault(use, []).append((pattern, (len(pattern), is_refused)))
    return tuple(PathPatterns(use) for use in uses.values() if any(rule[1] for _, rule in use))


def _fields(text: str) -> Iterator[_Field]:
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if field := _FIELD.match(line.partition("#")[0]):
            name = field[1].lower()
            yield number, _USAGE if name.startswith("content") else name[0], field[2].strip()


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
    # A rule matches the bytes of a URL, so those that are not UTF-8 are kept.
    return re.sub(rb"\A\xef(\xbb\xbf?)?", b"", narrowed(body)).decode(errors="surrogateescape")
