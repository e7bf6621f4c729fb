"""Judges whether a page gives anything that its site's earlier pages did not.

On an ordinary page, any difference in text, numbers, pictures or links counts. Three kinds of page
are made in endless numbers from the same parts, so they must give more: those on a growing path,
lists that combine filters, and the empty pages of a calendar.
"""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from gossamer.frontier.patterns import url_patterns
from gossamer.frontier.patterns.remembered import Remembered
from gossamer.page.html import page_parts
from gossamer.page.html.parse import ParsedHtml
from gossamer.web.urls.keys import seen_form
from gossamer.web.urls.parts import authority_of, is_rooted, path_of
from gossamer.web.urls.resolve import resolve
from gossamer.web.urls.session_ids import without_suspects

_MOST_HREFS, _LARGEST_BODY = 2000, 1 << 20
_LIST_EVIDENCE = 5  # pages
_FEW_WORDS = 12
_LONG_TEXT = 20_000  # bytes
_DEEP = 12  # repeats of one folder in a path
_YEARS_AHEAD = 5  # a calendar has no events past these
_SHORT_RUN, _LONG_RUN = 20, 5000  # pages without content, after which links to more are not new

_NUMBER = re.compile(r"\d{1,18}")
_DOWNLOAD = re.compile(
    r"\.(?!(?:[sx]?html?|php|aspx?|jsp|cfm|cgi|pl|do|ics|vcs|rss|atom|xml)\b)[a-z]\w{1,4}(?:$|[?&])"
    r"|download|attachment|\bfiles?\b",
    re.I,
)
_ADVERT = re.compile(r"/(?:ads?|adverts?|banners?|captcha|pixel)(?:[/.?]|[-_]?\d+\.)")
_PER_LOAD = re.compile(
    r"(?<=[?&])(?:(?:_|cb|ord|rnd|rand|nocache|cachebust\w*|ts|timestamp|nonce|csrf\w*)=[^&]*"
    r"|(?:[tv]=|time=)?(?:1\d{9}(?:\d{3})?|0\.\d{6,})(?![^&]))"
)


class FetchedPage(NamedTuple):
    """A page as trap detection is given it."""

    url: str
    html: ParsedHtml
    body: bytes
    fingerprint: int
    time: float


class PageKind(Enum):
    """Decides how much a page must differ from earlier ones."""

    ORDINARY = auto()
    GROWING_PATH = auto()
    FILTERED_LIST = auto()
    EMPTY_CALENDAR = auto()


# Only on these do pictures and links to other hosts count. On the others they are adverts.
_FINITE_KINDS = (PageKind.ORDINARY, PageKind.FILTERED_LIST)


class Novelty(NamedTuple):
    """What one page gave."""

    kind: PageKind
    has_content: bool  # new text, pictures, downloads or links to other hosts
    leads_on: bool  # it has a new link to a page outside its own pattern
    is_suspect: bool  # it is much like earlier pages, or it offers filters


@dataclass(slots=True)
class Evidence:
    """What the compared pages of one URL pattern have shown."""

    figures: int | None = None  # a hash of the last page's numbers
    choices: int = 0  # filtered pages with a choice of known links that no other had
    narrowings: int = 0  # filtered pages that offered further parameters


class NoveltyJudge:
    """Remembers the parts of the pages that it has compared, for one site."""

    def __init__(self) -> None:
        self._parts = Remembered()

    def judge(
        self,
        page: FetchedPage,
        pattern: Evidence,
        section: Evidence,
        run_without_content: Callable[[str], int],
        *,
        repeats_text: bool,
    ) -> Novelty:
        """`run_without_content` tells how many pages in a row like a URL had no content."""
        url, html, body = page.url, page.html, page.body[:_LARGEST_BODY]
        base = resolve(url, html.base or "", html.encoding) or url
        links = _resolved(base, html.links, html.encoding)
        variants = _variants(url, links.values())
        kind = self._kind_of(page, links, variants, section)

        has_text, is_familiar = (
            (False, True) if repeats_text else self._judge_text(page, kind, links, pattern)
        )
        # An inline picture has no URL, so its data stands for one.
        pictures = {
            resolve(base, href, html.encoding) or href
            for href in islice(page_parts.pictures_of(body), _MOST_HREFS)
        }
        # One new picture beside a list of known links is a banner.
        banners = kind == PageKind.FILTERED_LIST and section.choices >= _LIST_EVIDENCE
        has_picture = kind in _FINITE_KINDS and len(self._new_targets(url, pictures)) > banners
        if kind == PageKind.GROWING_PATH:
            targets = [target for href, target in links.items() if is_rooted(href)]
        elif kind == PageKind.FILTERED_LIST:
            targets = [t for t in links.values() if t not in variants or _is_download(t)]
        else:
            targets = list(links.values())
        has_outside_link, leads_on = self._judge_links(url, kind, targets, run_without_content)
        has_content = has_text or has_picture or has_outside_link
        own = url_patterns.terms_of(url)
        offers_filters = sum(terms > own or "?" in link for link, terms in variants.items()) > 2
        return Novelty(kind, has_content, leads_on, is_suspect=is_familiar or offers_filters)

    def _kind_of(
        self,
        page: FetchedPage,
        links: dict[str, str],
        variants: dict[str, frozenset[str]],
        section: Evidence,
    ) -> PageKind:
        url = page.url
        if _is_empty_calendar(page):
            return PageKind.EMPTY_CALENDAR
        if _has_lost_slash(url, links):
            return PageKind.GROWING_PATH
        # Filters of the form /tag/a/tag/b repeat a folder too, so they are recognised first.
        if self._is_filtered_list(url, links, variants, section):
            return PageKind.FILTERED_LIST
        has_grown = url_patterns.folder_repeats(url) > 2
        grows = url_patterns.is_below if has_grown else url_patterns.repeats_last_folder
        if any(grows(url, target) for target in links.values()):
            return PageKind.GROWING_PATH
        return PageKind.ORDINARY

    def _judge_text(
        self, page: FetchedPage, kind: PageKind, links: dict[str, str], pattern: Evidence
    ) -> tuple[bool, bool]:
        """Whether the text is new, and whether nearly all its phrases have been seen before."""
        url, text = page.url, page.html.text
        words, figures = page_parts.content_hashes(url, text)
        # Numbers are compared with the last page only, because a catalogue may reuse a price.
        differs = self._parts.add(b"text %d" % words) or pattern.figures != figures
        pattern.figures = figures
        if len(text) > (_LONG_TEXT if kind == PageKind.ORDINARY else page_parts.LARGEST_COMPARED):
            return differs, False
        total, in_new_phrases, unseen = self._count_words(url, page.body[:_LARGEST_BODY])
        if kind == PageKind.FILTERED_LIST:
            differs &= unseen > 0 or in_new_phrases > _FEW_WORDS
        elif kind != PageKind.ORDINARY:
            # Where a path surely has no end, even words that the site never used may be a tip.
            is_endless = _has_lost_slash(url, links) or url_patterns.folder_repeats(url) > _DEEP
            allowed = min(_FEW_WORDS, total // 2) if is_endless else 0
            differs &= unseen > allowed or in_new_phrases > max(2 * _FEW_WORDS, total // 2)
        return differs, in_new_phrases <= 2 * _FEW_WORDS

    def _is_filtered_list(
        self,
        url: str,
        links: dict[str, str],
        variants: dict[str, frozenset[str]],
        section: Evidence,
    ) -> bool:
        """Whether a URL joins terms that other pages offered one by one, in a section of lists."""
        parts, own = self._parts, url_patterns.terms_of(url)
        label = f"filter {url_patterns.section_of(url)}"
        filters = sum(not parts.add(f"{label} {term}".encode(), only_test=True) for term in own)
        last_folder = url[url.rfind("/", 0, -1) :]
        offered = {
            term
            for target, terms in variants.items()
            for term in terms - own
            if terms > own or term in target.partition("?")[2] or target.endswith(last_folder)
        }
        # A filter is offered under different URLs, but a subcategory only under its category.
        context = " ".join(sorted(own))
        if offered and parts.add(f"context {context}".encode()):
            parts.new_among(label, offered.difference(parts.new_among(f"once {label}", offered)))
        if filters < 2:
            return False
        # A list shows its own choice of known links, or offers further parameters.
        host = authority_of(url)
        listed = [t for t in links.values() if t not in variants and authority_of(t) == host]
        unknown = parts.new_among("listed", listed)
        is_new_choice = parts.add(" ".join(listed).encode()) and len(listed) > 2 * len(unknown)
        narrower = sum("?" in url and terms > own for terms in variants.values())
        section.choices += is_new_choice
        section.narrowings += narrower > 2
        return max(section.choices, section.narrowings) >= _LIST_EVIDENCE

    def _count_words(self, url: str, body: bytes) -> tuple[int, int, int]:
        """Counts all of a page's words, those in new phrases, and those never seen before."""
        total = in_new_phrases = unseen = 0
        for phrase in page_parts.phrases_of(url, body):
            total += len(phrase)
            if self._parts.add(b"phrase " + b" ".join(phrase)):
                in_new_phrases += len(phrase)
                unseen += sum(map(self._parts.add, phrase))
        return total, in_new_phrases, unseen

    def _new_targets(self, url: str, targets: Iterable[str]) -> list[str]:
        """Leaves out adverts, and what only passes on the page's own address or defeats a cache."""
        own, is_about_adverts = unquote(path_of(url)), _ADVERT.search(path_of(url))
        return [
            target
            for target in self._parts.new_among("url", {_lasting_form(t) for t in targets})
            if (is_about_adverts or not _ADVERT.search(target))
            and (_is_download(target) or f"{own}&" not in f"{unquote(target.partition('?')[2])}&")
        ]

    def _judge_links(
        self,
        url: str,
        kind: PageKind,
        targets: list[str],
        run_without_content: Callable[[str], int],
    ) -> tuple[bool, bool]:
        """Whether there is a new link to a download or another host, and one to a page."""
        has_outside_link = leads_on = False
        numbers = set(map(int, _NUMBER.findall(path_of(url))))
        # A link within the pattern is not remembered, as it may be new to another pattern later.
        outward = [t for t in targets if _is_download(t) or not url_patterns.is_sibling(url, t)]
        for target in self._new_targets(url, outward):
            # An echo, such as the form that adds an event to this day, exists for any URL.
            is_echo = bool(numbers) and numbers <= set(map(int, _NUMBER.findall(path_of(target))))
            if kind == PageKind.EMPTY_CALENDAR and (
                is_echo or url_patterns.may_be_calendar(target)
            ):
                continue
            if authority_of(target) != authority_of(url) or _is_download(target):
                has_outside_link |= kind in _FINITE_KINDS
            else:
                is_doubtful = is_echo or kind != PageKind.ORDINARY
                leads_on |= run_without_content(target) < (_SHORT_RUN if is_doubtful else _LONG_RUN)
        return has_outside_link, leads_on


def _resolved(base: str, hrefs: Iterable[str], encoding: str) -> dict[str, str]:
    targets = {href: resolve(base, href, encoding) for href in islice(hrefs, _MOST_HREFS)}
    return {href: target for href, target in targets.items() if target}


def _variants(url: str, targets: Iterable[str]) -> dict[str, frozenset[str]]:
    """The links that set, change or clear a filter of this URL, each with its terms."""
    own, host, variants = url_patterns.terms_of(url), authority_of(url), {}
    for target in targets:
        terms = url_patterns.terms_of(target)
        # A link that changes a filter may also drop the order, which can be two terms.
        dropped = len(own - terms)
        keeps_most = dropped <= min(3, len(own) - dropped)
        if keeps_most and len(terms - own) <= 3 and authority_of(target) == host:
            variants[target] = terms
    return variants


def _has_lost_slash(url: str, links: dict[str, str]) -> bool:
    """Whether the relative link that led here leads on again, as a missing first slash causes."""
    return any(
        not is_rooted(href) and url_patterns.repeats_last_folder(url, target)
        for href, target in links.items()
    )


def _is_empty_calendar(page: FetchedPage) -> bool:
    url, text = page.url, page.html.text
    if not url_patterns.may_be_calendar(url):
        return False
    is_far_ahead = (url_patterns.year_of(url) or 0) > time.gmtime(page.time).tm_year + _YEARS_AHEAD
    # An id may look like a year too.
    if is_far_ahead and (url_patterns.names_calendar(url) or page_parts.shows_date(text)):
        return True
    return page_parts.says_no_events(text)


def _is_download(url: str) -> bool:
    return _DOWNLOAD.search(path_of(url)) is not None


def _lasting_form(url: str) -> str:
    return _PER_LOAD.sub("", seen_form(without_suspects(url))) if "?" in url or ";" in url else url
