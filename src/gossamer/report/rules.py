"""Finds a rule of the crawl that kept out most of a site, although the user hardly meant it to."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from posixpath import commonpath

from gossamer.model.outcomes import Advice, Cause
from gossamer.model.reasons import Reason
from gossamer.model.urls import Flag, Link, State
from gossamer.report.sample import SiteSample, is_most
from gossamer.web.rules.scope import Root, SiteScope
from gossamer.web.urls.parts import directory_of, extension_of, path_of

_PAGES_READ = 8
_TEXT_PER_ITEM = 400  # bytes; a listing says little about each thing that it links to
_FEW_DOWNLOADS = 10
_INDEX_FILE = re.compile(r"(?<=/)index\.\w+$")
_NOT_A_PAGE = re.compile(r"(?!s?html?$|xhtml$|php$|aspx?$|jsp$|cgi$)[a-z]\w{1,3}", re.I)
_CHECKED_BEFORE_A_FETCH = (Reason.ROBOTS, Reason.PRIVATE)


def rule_of(site: SiteSample) -> Advice | None:
    """Returns the rule that cost the most URLs."""
    found = [_refused_urls(site, reason) for reason in _CHECKED_BEFORE_A_FETCH]
    if site.settings.scope != "page":
        found += [check(site) for check in (_scope, _include, _nofollow, _trap, _media)]
    return max(filter(None, found), key=lambda advice: advice.count, default=None)


def _refused_urls(site: SiteSample, reason: Reason) -> Advice | None:
    urls = [url for url in site.urls if url.state == State.REFUSED and url.reason == reason]
    lost = site.most_content(urls, site.scale, site.size)
    if not site.size and any(seed.reason == reason for seed in site.seeds):
        lost = list(urls) or list(site.seeds)
    flag = _flag_to_ignore(site, "robots", lost) if reason == Reason.ROBOTS else "--allow-private"
    return _advice(Cause(reason), lost, site.scale, flag)


def _flag_to_ignore(site: SiteSample, what: str, urls: Sequence[Link]) -> str | None:
    """None where it would not apply to these URLs. It repeats the stored values, which it replaces."""
    settings = site.settings
    if settings.scope == "web" or what in settings.ignore:
        return None
    if not any(link.url in site.seed_hosts for link in urls):
        return None
    return " ".join(f"--ignore {value}" for value in sorted({*settings.ignore, what}))


def _trap(site: SiteSample) -> Advice | None:
    """Filters and sort orders multiply queries without end, so only a cut of paths is in doubt."""
    cut = [url for url in site.urls if url.reason == Reason.TRAP and "?" not in url.url]
    if not is_most(site.count(cut), site.size):
        return None
    folder = commonpath([path_of(directory_of(url.url)) for url in cut])
    pattern = re.escape(folder.rstrip("/") + "/")
    return _advice(Cause.TRAP, cut, site.scale, f"--not-a-trap {shlex.quote(pattern)}")


def _nofollow(site: SiteSample) -> Advice | None:
    refused, scale = site.refusals
    links, seeds = _wanted(site, refused[Reason.NOFOLLOW]), {seed.key for seed in site.seeds}
    of_seeds = [link for link in links if link.parent in seeds]
    lost = [link for link in of_seeds if site.scope.contains(link.url)]
    if len(lost) * scale < max(site.size, 1):
        in_scope = [link for link in links if site.scope.contains(link.url)]
        lost = site.most_content(of_seeds if site.size == 1 else in_scope, scale, site.size)
    is_lone_seed = site.settings.scope == "web" and site.size == 1
    if not lost and is_lone_seed and (page := site.read(site.seeds[0].url)):
        lost, scale = _wanted(site, site.refused_elsewhere(page.links, Reason.NOFOLLOW)), 1.0
    flag = _flag_to_ignore(site, "nofollow", site.seeds) if lost else None
    return _advice(Cause.NOFOLLOW, lost, scale, flag or "--seeds FILE")


def _media(site: SiteSample) -> Advice | None:
    refused, scale = site.refusals
    lost = site.most_content(refused[Reason.MEDIA], scale, site.size)
    return _advice(Cause.MEDIA, lost, scale, "--media") if len(lost) > _FEW_DOWNLOADS else None


def _include(site: SiteSample) -> Advice | None:
    """--include is in doubt if all that it matched was linked from a seed, and little at that."""
    if not site.settings.include:
        return None
    matched = [url for url in site.urls if not url.flags & Flag.SEED]
    if any(url.depth > 1 or url.flags & Flag.IN_SITEMAP for url in matched):
        return None
    refused, scale = site.refusals
    settings, deepest = site.settings, site.settings.max_depth
    cut = [
        link
        for link in refused[Reason.PATTERN]
        if (deepest is None or link.depth < deepest)
        and not _is_file(link)
        and not any(re.search(pattern, link.url) for pattern in settings.exclude)
    ]
    # A page that matched could have led on to more, and did not. A file could not have.
    enough = sum(0.5 if _is_file(url) else 3 for url in matched) * site.scale
    lost = cut if len(cut) * scale >= enough else []
    return _advice(Cause.INCLUDE, lost, scale, "--include ''")


def _scope(site: SiteSample) -> Advice | None:
    """A folder of a manual links out of its prefix too, but it has content of its own."""
    refused, scale = site.refusals
    seeds = [seed.url for seed in site.seeds]
    outside = [link for link in _wanted(site, refused[Reason.SCOPE]) if _is_outside(site, link.url)]
    lost = site.most_content(outside, scale, site.size)
    has_content = _is_more_than_lists if site.size > len(seeds) else _is_one_document
    if not lost or has_content(site, lost):
        return None
    host = SiteScope("host", map(Root.of, seeds))
    on_host = [link for link in lost if host.contains(link.url)]
    if 2 * len(on_host) >= len(lost):
        return _advice(Cause.SCOPE, on_host, scale, "--scope host")
    return _advice(Cause.SCOPE, lost, scale, "--scope domain")


def _is_outside(site: SiteSample, url: str) -> bool:
    """Whether a link stays on the site but leaves the scope, other than up to a seed's folders."""
    folder = _INDEX_FILE.sub("", url).rstrip("/") + "/"
    leads_up = any(seed.url.startswith(folder) for seed in site.seeds)
    return not leads_up and not site.scope.contains(url) and site.is_on_site(url)


def _is_one_document(site: SiteSample, outside: Sequence[Link]) -> bool:
    """Whether the seeds have much text of their own, and link to all parts of the site or to none."""
    pages = [page for seed in site.seeds if (page := site.read(seed.url))]
    linked = set().union(*(page.links for page in pages))
    # A sitemap lists the whole site, whatever part of it the user wants.
    urls = {link.url for link in outside if not link.flags & Flag.IN_SITEMAP}
    urls.update(url for url in linked if _is_outside(site, url))
    if not is_most(len(urls), site.size):
        return True
    sections = Counter(_section_of(url, site.seeds[0].url) for url in urls)
    is_scattered = max(sections.values()) < 0.75 * len(urls)
    return is_scattered and sum(len(page.text) for page in pages) >= len(urls) * _TEXT_PER_ITEM


def _section_of(url: str, seed: str) -> str:
    """The first folder of a URL that the seed does not share. Numbers, such as years, count alike."""
    folders = zip_longest(directory_of(url).split("/"), seed.split("/"), fillvalue="")
    return re.sub(r"\d+", "0", next((own for own, other in folders if own != other), ""))


def _is_more_than_lists(site: SiteSample, outside: Sequence[Link]) -> bool:
    """Whether the pages in scope are more than lists of what lies outside it, or redirects to it."""
    if 2 * sum(bool(link.flags & Flag.REDIRECT) for link in outside) > len(outside):
        return False
    pages = [page for url in site.pages[:_PAGES_READ] if (page := site.read(url.url))]
    linked = Counter(url for page in pages for url in page.links)
    # A link that nearly all pages have is part of a menu.
    rare = [url for url, count in linked.items() if count == 1 or count < 0.7 * len(pages)]
    text = sum(len(page.text) for page in pages)
    if text >= len(rare) * _TEXT_PER_ITEM:
        return True
    items = sum(_is_outside(site, url) for url in rare)
    return not is_most(items, len(pages)) or text >= items * _TEXT_PER_ITEM


def _is_file(link: Link) -> bool:
    return bool(_NOT_A_PAGE.fullmatch(extension_of(path_of(link.url))))


def _wanted(site: SiteSample, links: Sequence[Link]) -> list[Link]:
    """Leaves out the links that the user's own patterns and limits would refuse."""
    return [link for link in links if not site.rules.judge(link.url, link.kind, link.depth)]


def _advice(cause: Cause, lost: Sequence[Link], scale: float, flag: str | None) -> Advice | None:
    if not lost:
        return None
    folder = Counter(directory_of(link.url) for link in lost).most_common(1)[0][0]
    urls = [link.url for link in lost]
    example = min(urls, key=lambda url: ("?" in url, directory_of(url) != folder, url))
    return Advice(cause=cause, count=round(len(lost) * scale), example=example, flag=flag)
