"""Records the links that a rule keeps out, so that `why` can explain them."""

from gossamer.frontier.journal import Journal
from gossamer.frontier.site import Site
from gossamer.model.reasons import Verdict
from gossamer.model.urls import Link, Refusal
from gossamer.web.rules import limits


class RefusalLog:
    """Writes each refused link to the journal once, up to a limit for each site."""

    def __init__(self, journal: Journal, remembered: int) -> None:
        self._journal, self._remembered = journal, remembered
        self._recent: set[int] = set()

    def add(self, source: Site, target: int, link: Link, verdict: Verdict) -> None:
        """The limit applies to the linking site, which is the one that could flood the table."""
        identity = hash((link.key, verdict.reason))
        if identity in self._recent or source.counters.refused_links >= limits.REFUSALS_PER_SITE:
            return
        if len(self._recent) > self._remembered:
            self._recent = set()
        self._recent.add(identity)
        source.counters.refused_links += 1
        link.url = link.url[: limits.URL_LENGTH + 1]
        self._journal.add_refusal(Refusal(target, link, verdict))
