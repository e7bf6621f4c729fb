"""Detects crawler traps: endless URL patterns that have stopped giving new content.

A page is a *near-duplicate* if it repeats an earlier page of its site, or differs from one only by
dates and by text from its own URL. A pattern is *exhausted* after a long run of near-duplicates. A
URL is cut (refused) only if its pattern is exhausted and only near-duplicates link to it. Links
from pages with new content are never cut; a site with finite content has finitely many of those.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from gossamer.web.html.fingerprint import stable
from gossamer.web.urls.keys import hash64
from gossamer.web.urls.parts import authority_of, path_of

DUPLICATE_RUN = 100  # pages of one pattern
HOST_DUPLICATE_RUN = 1000  # pages of any pattern, for traps whose URLs keep changing shape
_FIRST_CHECK, _LONGEST_GAP = 25, 400
_MOST_TRACKED = 2000  # fingerprints, and patterns, for each site
_LARGEST_COMPARED = 200_000

_VARIABLE = re.compile(r"(?<![A-Za-z_-])[A-Za-z_-]*+\d[\w-]{15,}|\d+")
_DIGIT = re.compile(r"[0-9]")
_WORD = re.compile(rb"[a-z\x80-\xff]+")
_FIGURE = re.compile(rb"\d+(?:[.,]\d+)*")
_MONTH = (
    rb"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    rb"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DATE = re.compile(
    rb"\b\d{4}[-/.]\d\d?[-/.]\d\d?\b|\b\d\d?[-/.]\d\d?[-/.]\d{4}\b|\b\d{4}-[01]\d\b"
    rb"|(?:\b\d\d?(?:st|nd|rd|th|\.)? )?%b\.?(?: \d\d?(?:st|nd|rd|th)?\b)?(?:,? \d{4}\b)?"
    rb"|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
    rb"|\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b" % _MONTH
)
_DAY_GRID = re.compile(rb"\b22\D+23\D+24\b|\b25\D+26\D+27\b")


def pattern_of(url: str) -> str:
    """The URL with its numbers, deep folders and parameter values left out."""
    target = path_of(url)
    path, _, query = (_VARIABLE.sub("N", target) if _DIGIT.search(target) else target).partition(
        "?"
    )
    segments = path.split("/")
    if len(segments) > 4:
        path = "/".join(segments[:3]) + "/**"
    elif not query and "N" not in segments[-1]:
        path = "/".join(segments[:-1]) + "/*"
    if query:
        path += "?" + "&".join(sorted({part.partition("=")[0] for part in query.split("&")})[:3])
    return authority_of(url) + path[:200]


def content_hashes(url: str, text: bytes) -> tuple[int, int]:
    """Hashes a page's words and its numbers separately, ignoring dates and text from its URL."""
    if len(text) > _LARGEST_COMPARED:
        return hash64(text), 0
    echoed = unquote_to_bytes(path_of(url)).lower()
    text = stable(text).lower()
    is_calendar = _DAY_GRID.search(text) is not None
    text = _DATE.sub(b" ", text)
    # "Previous" and "next" links show the URL's own numbers, plus or minus one.
    near = {int(n) + step for n in re.findall(rb"\d{1,18}", echoed) for step in (-1, 0, 1)}
    if is_calendar:
        near.update(range(54), range(1900, 10_000))
    figures = [
        f for f in _FIGURE.findall(text) if not (f.isdigit() and len(f) < 19 and int(f) in near)
    ]
    echoed_words = set(_WORD.findall(echoed))
    words = [word for word in _WORD.findall(text) if word not in echoed_words]
    return hash64(b" ".join(words)), hash64(b" ".join(figures))


@dataclass(slots=True)
class _PatternStats:
    """The recent results of one URL pattern, and when to next compare its pages' content.

    Comparing content is costly, so it is done less and less often while the pages are new.
    """

    duplicate_run: int = 0
    gap: int = _FIRST_CHECK
    until_check: int = _FIRST_CHECK
    extra_checks: int = 0
    figures: int | None = None
    length: int | None = None  # of the last page's text


class Traps:
    """The trap detector of one site."""

    def __init__(self, exhausted: Iterable[str] = ()) -> None:
        self._stats = {
            pattern: _PatternStats(duplicate_run=HOST_DUPLICATE_RUN, until_check=0)
            for pattern in exhausted
        }
        self.exhausted = set(self._stats)
        self._seen: dict[int, None] = {}

    def observe(self, url: str, fingerprint: int, text: bytes) -> bool:
        """Records a fetched page, and returns whether it is a near-duplicate."""
        is_duplicate = self._is_repeat(fingerprint)
        pattern, whole_host = pattern_of(url), f"{authority_of(url)}/**"
        own, host = self._stats_of(pattern), self._stats_of(whole_host)
        if not is_duplicate:
            own.until_check -= 1
            host.until_check -= 1
            if due := [stats for stats in (own, host) if stats.until_check <= 0]:
                # Dates alone cannot change a page's length by much.
                if own.length is None or abs(len(text) - own.length) < 200 + own.length // 50:
                    is_duplicate = self._compare_content(due, *content_hashes(url, text))
                else:
                    self._schedule_check(due, is_duplicate=False)
        own.length = len(text)
        self._count(pattern, own, is_duplicate, DUPLICATE_RUN)
        self._count(whole_host, host, is_duplicate, HOST_DUPLICATE_RUN)
        return is_duplicate

    def cuts(self, url: str) -> str | None:
        """Returns the exhausted pattern, if any, of a URL that only near-duplicates link to."""
        if self.exhausted:
            for pattern in (pattern_of(url), f"{authority_of(url)}/**"):
                if pattern in self.exhausted:
                    return pattern
        return None

    def _compare_content(self, due: list[_PatternStats], words: int, figures: int) -> bool:
        # Numbers are compared with the last page only, because a catalogue may reuse a price.
        is_duplicate = self._is_repeat(words ^ 1) and due[0].figures == figures
        for stats in due:
            stats.figures = figures
        self._schedule_check(due, is_duplicate=is_duplicate)
        return is_duplicate

    @staticmethod
    def _schedule_check(due: list[_PatternStats], *, is_duplicate: bool) -> None:
        for stats in due:
            # After a near-duplicate, check the next 20 pages too: month names in another language
            # each look new once, and should not end the checks.
            stats.extra_checks = 20 if is_duplicate else stats.extra_checks - 1
            if stats.extra_checks <= 0:
                stats.until_check, stats.gap = stats.gap, min(stats.gap * 3 // 2, _LONGEST_GAP)

    def _count(self, pattern: str, stats: _PatternStats, is_duplicate: bool, limit: int) -> None:
        stats.duplicate_run = stats.duplicate_run + 1 if is_duplicate else 0
        if stats.duplicate_run >= limit:
            self.exhausted.add(pattern)
        elif not is_duplicate:
            self.exhausted.discard(pattern)

    def _stats_of(self, pattern: str) -> _PatternStats:
        stats = self._stats.pop(pattern, None) or _PatternStats()
        self._stats[pattern] = stats
        if len(self._stats) > _MOST_TRACKED:
            oldest = next(iter(self._stats))
            del self._stats[oldest]
            self.exhausted.discard(oldest)
        return stats

    def _is_repeat(self, value: int) -> bool:
        repeat = self._seen.pop(value, False) is None
        self._seen[value] = None
        if len(self._seen) > _MOST_TRACKED:
            del self._seen[next(iter(self._seen))]
        return repeat
