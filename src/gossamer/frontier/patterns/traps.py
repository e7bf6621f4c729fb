"""Detects crawler traps: endless URL patterns that have stopped giving anything new.

A page is a *near-duplicate* if it has no new text, picture or link out of its pattern, which
novelty.py judges. A pattern is *exhausted* after a long run of near-duplicates. A URL is cut
(refused) only if its pattern is exhausted and only near-duplicates link to it. Links from pages
with new content are never cut; a site with finite content has finitely many of those.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from gossamer.frontier.patterns.novelty import (
    Evidence,
    FetchedPage,
    Novelty,
    NoveltyJudge,
    PageKind,
)
from gossamer.frontier.patterns.url_patterns import (
    folder_repeats,
    may_offer_filters,
    pattern_of,
    section_of,
)
from gossamer.web.urls.parts import authority_of

DUPLICATE_RUN = 100  # pages of one pattern
HOST_DUPLICATE_RUN = 1000  # pages of any pattern, for traps whose URLs keep changing shape
_FIRST_CHECK, _FIRST_GAP, _LONGEST_GAP = 10, 25, 400
_EXTRA_CHECKS, _TRIAL_CHECKS = 20, 60
_MOST_TRACKED = 2000  # fingerprints, and patterns, for each site
_REPEAT_WEIGHT = 10  # pages by which an exact repeat brings the next check nearer
_NEW_PAGE_WEIGHT = 10  # near-duplicates that one new page makes up for, in a section
_LONGEST_RUN = 200  # that a section is credited with
_SAMPLE, _SHORT_TEXT, _SMALL_BODY = 24, 1000, 8000  # bytes

_PLAIN_NAME = re.compile("[^0-9N]*")
_Names = tuple[str, str, str]  # of a URL's pattern, section and host


@dataclass(slots=True)
class _PatternStats(Evidence):
    """The recent results of one URL pattern, and when to next compare its pages' content.

    Comparing content is costly, so it is done less and less often while the pages are new.
    """

    duplicate_run: int = 0
    run_without_content: int = 0  # as above, but these pages may have led to others
    gap: int = _FIRST_GAP
    until_check: int = _FIRST_CHECK
    extra_checks: int = 0
    trial_checks: int = _TRIAL_CHECKS
    length: int = 0  # of the last page's text
    sample: bytes = b""  # from its middle

    def plan_next_check(self, novelty: Novelty | None) -> None:
        if novelty and not (novelty.has_content and novelty.kind == PageKind.ORDINARY):
            # Check the next pages too: month names in another language each look new once, and
            # should not end the checks.
            self.extra_checks = _EXTRA_CHECKS
        elif novelty and novelty.is_suspect and self.trial_checks:
            self.trial_checks -= 1  # parts that rotate must be seen once before they can repeat
        elif self.extra_checks:
            self.extra_checks -= 1
        else:
            self.until_check, self.gap = self.gap, min(self.gap * 3 // 2, _LONGEST_GAP)


class Traps:
    """The trap detector of one site."""

    def __init__(self, exhausted: Iterable[str] = ()) -> None:
        self._stats: dict[str, _PatternStats] = {}
        self.exhausted: set[str] = set()
        self.adopt(set(), set(exhausted))
        self._fingerprints: dict[int, None] = {}
        self._judge = NoveltyJudge()

    def adopt(self, before: set[str], after: set[str]) -> None:
        """Repeats a change in another detector's exhausted patterns."""
        for pattern in after - before - self.exhausted:
            self._stats[pattern] = _PatternStats(
                duplicate_run=HOST_DUPLICATE_RUN, until_check=0, extra_checks=_EXTRA_CHECKS
            )
            self.exhausted.add(pattern)
        for pattern in (before - after) & self.exhausted:
            self._stats_of(pattern).duplicate_run = 0
            self.exhausted.discard(pattern)

    def observe(self, page: FetchedPage) -> bool:
        """Records a fetched page, and returns whether it is a near-duplicate."""
        names = _patterns_of(page.url)
        tracked = own, section, _ = list(map(self._stats_of, names))
        repeats_text, text, due = self._is_repeat(page.fingerprint), page.html.text, []
        for stats in tracked:
            stats.until_check -= _REPEAT_WEIGHT if repeats_text else 1
            if stats.until_check <= 0:
                due.append(stats)
        novelty = None
        if due:
            if repeats_text or section.extra_checks or _may_repeat(page, own):
                novelty = self._judge.judge(
                    page,
                    own,
                    section,
                    lambda target: self._run_without_content(target, names[1]),
                    repeats_text=repeats_text,
                )
            for stats in due:
                stats.plan_next_check(novelty)
        own.length = length = len(text)
        own.sample = text[length // 2 : length // 2 + _SAMPLE]

        for stats in tracked:
            has_content = novelty is None or novelty.has_content
            stats.run_without_content = 0 if has_content else stats.run_without_content + 1
        if novelty is None or novelty.has_content or novelty.leads_on:
            self._count_new_page(names, tracked)
            return False
        self._count_duplicate(names, tracked, novelty.kind)
        return True

    def cuts(self, url: str) -> str | None:
        """Returns the exhausted pattern, if any, of a URL that only near-duplicates link to."""
        if self.exhausted:
            for pattern in _patterns_of(url):
                if pattern in self.exhausted:
                    return pattern
        return None

    def _count_new_page(self, names: _Names, tracked: list[_PatternStats]) -> None:
        own, section, host = tracked
        own.duplicate_run = host.duplicate_run = 0
        # Some filtered list shows a new article now and then. Its links are followed in any case.
        if section.duplicate_run:
            section.duplicate_run = max(
                min(section.duplicate_run, _LONGEST_RUN) - _NEW_PAGE_WEIGHT, 0
            )
        if self.exhausted:
            pairs = zip(names, tracked, strict=True)
            self.exhausted -= {name for name, stats in pairs if stats.duplicate_run < DUPLICATE_RUN}

    def _count_duplicate(self, names: _Names, tracked: list[_PatternStats], kind: PageKind) -> None:
        own, section, host = tracked
        own.duplicate_run += 1
        host.duplicate_run += 1
        # A section holds many patterns, so only a trap that spans patterns exhausts it.
        if kind in (PageKind.GROWING_PATH, PageKind.FILTERED_LIST):
            section.duplicate_run += 1
        limits = (DUPLICATE_RUN, DUPLICATE_RUN, HOST_DUPLICATE_RUN)
        for name, stats, limit in zip(names, tracked, limits, strict=True):
            if stats.duplicate_run >= limit:
                self.exhausted.add(name)

    def _run_without_content(self, url: str, from_section: str) -> int:
        pattern, section, _ = _patterns_of(url)
        stats = self._stats.get(pattern)
        if stats is None and section != from_section:
            stats = self._stats.get(section)
        return stats.run_without_content if stats else 0

    def _stats_of(self, pattern: str) -> _PatternStats:
        stats = self._stats.pop(pattern, None) or _PatternStats()
        self._stats[pattern] = stats
        if len(self._stats) > _MOST_TRACKED:
            oldest = next(iter(self._stats))
            del self._stats[oldest]
            self.exhausted.discard(oldest)
        return stats

    def _is_repeat(self, fingerprint: int) -> bool:
        seen = self._fingerprints
        repeat = seen.pop(fingerprint, False) is None
        seen[fingerprint] = None
        if len(seen) > _MOST_TRACKED:
            del seen[next(iter(seen))]
        return repeat


def _patterns_of(url: str) -> _Names:
    # Plain file names make no difference, so the pages of a folder share one result.
    folder, _, name = url.rpartition("/")
    return _names_of(f"{folder}/" if "?" not in url and _PLAIN_NAME.fullmatch(name) else url)


@lru_cache(maxsize=256)
def _names_of(url: str) -> _Names:
    return pattern_of(url), section_of(url), f"{authority_of(url)}/**"


def _may_repeat(page: FetchedPage, pattern: _PatternStats) -> bool:
    """A cheap test that spares most documents the comparison."""
    url, text = page.url, page.html.text
    # Dates and tips cannot change a page by much, but filters can.
    is_as_long = abs(len(text) - pattern.length) < 200 + pattern.length // 50
    if is_as_long and (len(text) < _SHORT_TEXT or pattern.sample in text):
        return True
    is_plain_file = "?" not in url and "." in url[url.rfind("/") :]
    return (
        pattern.extra_checks > 0
        or (len(page.body) < _SMALL_BODY and not is_plain_file)
        or folder_repeats(url) > 1
        or may_offer_filters(url, page.html.links)
    )
