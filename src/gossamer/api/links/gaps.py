"""Finds what the check could not read of the user's own site. Any such gap fails the check."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gossamer.api.links.pages import StoredPages
from gossamer.api.links.targets import Targets
from gossamer.api.links.verdicts import BARRIERS, Judge, Problem, of_status
from gossamer.model.outcomes import Advice, Cause
from gossamer.model.reasons import Reason
from gossamer.model.urls import Flag, State, Url
from gossamer.report.advice import cause_of
from gossamer.table import meta
from gossamer.table.crawl import loading
from gossamer.table.database import Database
from gossamer.table.queries.listing import keys_apart_from_assets
from gossamer.units import plural

# Most sites keep a few pages from guests, so these are a gap only at a seed or on most pages.
_CLOSED_STATUSES = (401, 402, 403, 405, 406, 451)
_HIDE_PAGES = (
    Cause.LOGIN,
    Cause.REDIRECT,
    Cause.ROBOTS,
    Cause.PRIVATE,
    Cause.TRAP,
    Cause.BOT_CHECK,
)
_LOG_IN = "give --login, --cookies or --auth"
_REMEDIES: dict[str, str] = {
    Cause.LOGIN: _LOG_IN,
    Cause.REDIRECT: "if that page asks for a login or for consent, give --cookies",
    Cause.ROBOTS: "if the site is yours, give --ignore robots",
    Cause.PRIVATE: "if you trust the site, give --allow-private",
    Cause.TRAP: "if the pages do differ, give --not-a-trap",
    Cause.BOT_CHECK: "have the site admit the check, or give --cookies",
    Reason.TIMEOUT: "--timeout waits longer",
    Reason.TLS: "--ca-file trusts another authority",
}
_KEYS_AT_ONCE = 500


class _Gap(NamedTuple):
    url: str
    problem: Problem


class Gaps:
    """Tells the pages that could not be read from those that the user, or the site, left out."""

    def __init__(self, db: Database, pages: StoredPages, targets: Targets, judge: Judge) -> None:
        self._db, self._pages, self._targets, self._judge = db, pages, targets, judge
        self._settings = meta.settings(db)

    def in_words(self, seeds: Iterable[str], doubts: Sequence[Advice]) -> list[str]:
        """One sentence for each cause. `seeds` are the URLs that the user gave."""
        by_cause: dict[tuple[str, str], set[str]] = defaultdict(set)
        for url, problem in (*self._of_seeds(seeds), *self._of_pages(), *self._of_scripts()):
            by_cause[problem.detail, self._remedy(problem)].add(self._judge.name_of(url))
        lines = [
            f"{detail}: {_some_of(urls)}{remedy and '; '}{remedy}"
            for (detail, remedy), urls in sorted(by_cause.items())
        ]
        advised = {remedy for _, remedy in by_cause}
        return lines + [
            f"{cause_of(doubt)}; {_REMEDIES[doubt.cause]}"
            for doubt in doubts
            if doubt.cause in _HIDE_PAGES
            and _REMEDIES[doubt.cause] not in advised
            and not self._judge.is_in_folder(doubt.example)
        ]

    def _of_seeds(self, seeds: Iterable[str]) -> Iterator[_Gap]:
        for seed in seeds:
            route = self._targets.route(seed)
            problem = self._judge.of_route(route)
            if route.end and not problem:
                problem = self._judge.of_content(route.end)
                outline = self._pages.outline(route.end.key)
                if route.redirects and outline and outline.barrier == Cause.LOGIN:
                    problem = Problem("unchecked", Cause.LOGIN, BARRIERS[Cause.LOGIN])
            if problem and problem.result == "unchecked" and not self._is_meant(problem):
                yield _Gap(route.address, problem)

    def _of_pages(self) -> Iterator[_Gap]:
        shells = []
        for url in self._own_urls():
            problem = self._judge.of_url(url) or self._judge.of_content(url)
            if not problem or problem.result == "broken" or self._is_meant(problem):
                continue
            if problem.reason == Cause.JAVASCRIPT:
                shells.append(_Gap(url.url, problem))
            elif not _is_closed(url, problem):
                yield _Gap(url.url, problem)
        # A site of plain pages may have a search page or a demo that scripts draw.
        if 2 * len(shells) >= len(self._pages.own_pages):
            yield from shells

    def _of_scripts(self) -> Iterator[_Gap]:
        """The links that a page would have drawn from this data are missing."""
        for url, status in self._pages.failed_requests().items():
            if not self._targets.look_up(url):
                problem = of_status(status)
                yield _Gap(url, problem._replace(detail=f"a page's script got {problem.detail}"))

    def _own_urls(self) -> Iterator[Url]:
        """All that is outside the scope has been queued as assets."""
        for site, own in keys_apart_from_assets(self._db).items():
            for start in range(0, len(own), _KEYS_AT_ONCE):
                urls = loading.look_up(self._db, site, own[start : start + _KEYS_AT_ONCE])
                yield from (url for url in urls.values() if not url.flags & Flag.GUESSED)

    def _is_meant(self, problem: Problem) -> bool:
        """A number of pages says how much to check. Time or bytes that run out cut a check short."""
        is_fetched = bool(problem.status)  # so it is past a limit on its own size
        return problem.reason == Reason.LIMIT and not (is_fetched or self._judge.has_run_out)

    def _remedy(self, problem: Problem) -> str:
        if problem.reason == Cause.JAVASCRIPT:
            return "" if self._settings.renders else "--render auto runs them"
        if problem.reason == Reason.HTTP and problem.status in (401, 403):
            return _LOG_IN
        return _REMEDIES.get(problem.reason, "")


def _is_closed(url: Url, problem: Problem) -> bool:
    """Whether a rule or the site's owner keeps this page from the check, or it is no page at all."""
    if problem.reason == Reason.HTTP:
        return problem.status in _CLOSED_STATUSES
    return url.state == State.REFUSED or (problem.reason == "file" and url.status == 404)


def _some_of(urls: set[str]) -> str:
    return min(urls) if len(urls) == 1 else f"{plural(len(urls), 'URL')}, such as {min(urls)}"
