"""Why pages are missing from a crawl that has ended: doubts about its sites, and failures that may pass."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from gossamer.model.outcomes import CRAWL_DELAY, LOG_IN, Advice, Cause
from gossamer.model.reasons import Reason
from gossamer.report.barriers import barrier_of
from gossamer.report.rules import rule_of
from gossamer.report.sample import SITES, SiteSample, sample_sites
from gossamer.table import meta
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.database import Database
from gossamer.table.queries.failures import passing_failures
from gossamer.units import format_duration

_LISTED = 3
_MUCH_WASTE, _LARGE_PART = 30, 0.2
_NO_OUTAGE: dict[str, str | None] = {
    Reason.TLS: "--ca-file FILE",
    Reason.PRIVATE: "--allow-private",
    Reason.LOGIN: LOG_IN,
    CRAWL_DELAY: None,
}


class Diagnosis(NamedTuple):
    """The advice for a crawl, with the main cause first in each list."""

    doubts: list[Advice]
    failures: list[Advice]
    hints: list[Advice]  # for a crawl that lacks nothing


def diagnosis(db: Database, storage: CrawlStorage) -> Diagnosis:
    checkpoint, kept = meta.get(db, "diagnosis", (-1, Diagnosis([], [], [])), tuple[int, Diagnosis])
    if checkpoint == meta.last_checkpoint(db):
        return kept
    doubts = _doubts(sites := sample_sites(db, storage))
    passing = passing_failures(db)
    if any(cause == Reason.LOGIN for cause, _, _ in passing):
        doubts = []  # what a site looks like without its session says little about it
    is_bot_check = any(advice.cause == Cause.BOT_CHECK for advice in doubts)
    failures = [
        Advice(cause=cause, count=count, example=example, flag=_flag_for(db, cause))
        for cause, count, example in passing
        if not (is_bot_check and cause in ("HTTP 429", "HTTP 503"))
    ]
    return Diagnosis(doubts, failures, _waste(sites))


def keep(db: Database, storage: CrawlStorage) -> None:
    """Stores the diagnosis, so that a status need not read the archive until the crawl changes."""
    db.last("checkpoint")  # from now on, any change raises the last checkpoint
    with db.transaction(write=False):
        found = (meta.last_checkpoint(db), diagnosis(db, storage))
    with db.transaction():
        meta.put(db, "diagnosis", found)


def _doubts(sites: list[SiteSample]) -> list[Advice]:
    """Any of a few sites can put a crawl in doubt. A long list always has some that are closed."""
    found = []
    for number, site in enumerate(sites, 1):
        if advice := barrier_of(site) or rule_of(site) or _no_page(site):
            found.append(advice)
        elif len(sites) >= SITES and 2 * (number - len(found)) > len(sites):
            return []
    counts: Counter[tuple[str, str | None]] = Counter()
    for advice in found:
        counts[advice.cause, advice.flag] += advice.count
    examples = {(advice.cause, advice.flag): advice for advice in found}
    return [replace(examples[kind], count=count) for kind, count in counts.most_common(_LISTED)]


def _waste(sites: list[SiteSample]) -> list[Advice]:
    wasteful = [
        site.learned
        for site in sites
        if site.learned.wasted >= max(_MUCH_WASTE, _LARGE_PART * site.counters.fetched)
    ]
    if not wasteful or sites[0].settings.lean:
        return []
    count, example = sum(learned.wasted for learned in wasteful), wasteful[0].wasted_example
    return [Advice(cause=Cause.VIEWS, count=count, example=example, flag="--lean")]


def _no_page(site: SiteSample) -> Advice | None:
    if site.size or any(seed.is_archived for seed in site.seeds):
        return None
    return Advice(cause=Cause.SEED, count=len(site.seeds), example=site.seeds[0].url, flag=None)


def _flag_for(db: Database, cause: str) -> str | None:
    if cause in _NO_OUTAGE:
        return _NO_OUTAGE[cause]
    longer = format_duration(max(600.0, 4 * meta.settings(db).max_outage))
    return f"--max-outage {longer.replace('.0', '').replace(' ', '')}"
