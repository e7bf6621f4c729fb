"""Tells a site's learner what a fetch gave, and requeues the URLs of a rule that this has undone."""

from gossamer.frontier.frontier import Frontier
from gossamer.frontier.needs import SkippedUrls
from gossamer.frontier.patterns.page_value import JudgedPage, PageJudge, Value, other_canonical
from gossamer.frontier.patterns.url_features import UrlFeatures, features_of
from gossamer.frontier.site import Site
from gossamer.model.captures import Capture
from gossamer.model.urls import Flag, Url
from gossamer.web.rules.signals import Signal
from gossamer.web.urls.parts import authority_of
from gossamer.worker.steps.content import ParseResult

_NOINDEX, _NOFOLLOW = int(Signal.NOINDEX), int(Signal.NOFOLLOW)
_CANONICAL_SAMPLE = 8  # a sleeping learner looks at one page in so many for a canonical URL
_FEW_URLS = 20
_PERMANENT_ERRORS = (400, 401, 403, 404, 405, 410)


def learn(
    frontier: Frontier, site: Site, url: Url, found: ParseResult, capture: Capture, new_links: int
) -> None:
    rules, is_noindex = site.rules, found.signals & _NOINDEX
    if found.page and not is_noindex:
        rules.note_indexed_page()
    # The order of a few URLs does not matter, and judging a page costs more than parsing it.
    is_small = site.counters.known < _FEW_URLS and not frontier.settings.lean
    if not (rules.judge or is_small) and (
        is_noindex
        or "?" in url.url
        or url.flags & Flag.REL_NOFOLLOW
        or (capture.location and frontier.settings.lean)
        or (url.key % _CANONICAL_SAMPLE == 0 and other_canonical(url.url, found.body))
    ):
        rules.note_odd_page()
    is_passing_failure = not (
        capture.is_success or capture.location or capture.status in _PERMANENT_ERRORS
    )
    if not rules.judge or is_passing_failure:
        return
    features = features_of(url.url, url.referer)
    signals = found.signals if rules.trusts_noindex else found.signals & ~_NOINDEX
    if signals & _NOFOLLOW and frontier.url_filter.ignores("nofollow", site, url.url):
        signals &= ~_NOFOLLOW
    value = _value_of(rules.judge, url, features, found, capture, signals)
    rules.learn(url, features, value, has_new_links=new_links > 0)
    if rules.has_undone:
        rules.has_undone = False
        _promote(frontier, site)
    if rules.to_requeue:
        frontier.needs.add(SkippedUrls(site))


def _value_of(
    judge: PageJudge,
    url: Url,
    features: UrlFeatures,
    found: ParseResult,
    capture: Capture,
    signals: int,
) -> Value:
    if target := capture.location or found.redirect_target(url.url):
        # What a redirect to another host leads to, this site's learner will never hear.
        return Value.NOTHING if authority_of(target) == authority_of(url.url) else Value.UNCLEAR
    if not capture.is_success:
        return Value.ERROR
    is_noindex = bool(signals & _NOINDEX)
    if found.listing or (is_noindex and features.names_parent and not found.page):
        return Value.NOTHING
    if not (found.page and found.body):
        if _is_export(url, found.mime) and judge.is_first_of_its_page(features.shape, url.referer):
            return Value.NOTHING
        return judge.judge_file(capture.digest, is_noindex=is_noindex)
    page = JudgedPage(
        url=url.url,
        parent_url=url.referer,
        features=features,
        html=found.page,
        body=found.body,
        is_noindex=is_noindex,
        is_nofollow=bool(signals & _NOFOLLOW),
    )
    return judge.judge(page)


def _is_export(url: Url, mime: str) -> bool:
    """Whether it is the page that links to it once more, as plain text or data."""
    path, _, query = url.url.partition("?")
    is_text = mime.startswith("text/") or mime.endswith(("json", "xml"))
    # A script such as index.php may serve any file under its one path.
    is_own_path = path == url.referer.partition("?")[0] and "." not in path.rpartition("/")[2]
    # `?file=a.csv` names a file, and `?format=csv` a format.
    return is_text and bool(query) and is_own_path and "." not in query


def _promote(frontier: Frontier, site: Site) -> None:
    """Those that wait in the table stay last, but are fetched."""
    for url in list(site.urls.loaded.values()):
        if url.flags & Flag.DEMOTED and url.queued is not None and not site.rules.doubts(url):
            url.flags &= ~Flag.DEMOTED
            frontier.save_url(site, url)
            frontier.enqueue(site.hosts.of(url), url)
