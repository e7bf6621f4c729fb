"""Learns which of a site's URLs lead to nothing new, from those that have been fetched.

Each shape and family of URLs (see web/rules/url_features.py) collects points for every fetch in a row
that gave nothing. With a few points its URLs are *demoted* to the end of the queue. With more it is a
*rule*, and --lean skips them. Samples are fetched all the same, and one that gives content, or is the
first to link to some, undoes the rule. The idea is that of Bar-Yossef, Keidar and Schonfeld's
"Do not crawl in the DUST"; the features and the counting are our own.
"""

from enum import Enum, auto

import msgspec

from gossamer.frontier.patterns.page_value import PageJudge, Value
from gossamer.frontier.patterns.url_features import ANY, UrlFeatures, features_of
from gossamer.model.urls import Flag, Kind, Url

_RULE_POINTS, _DEMOTING_POINTS = 24, 12
# What a shape or a family needs in addition, for each of its URLs that was useful.
_POINTS_PER_USEFUL, _FAMILY_POINTS_PER_USEFUL = 100, 30
# For a shape: a link that the site disowns, a link that names its page, and any other.
_NOFOLLOW_POINTS, _TOOL_POINTS, _PLAIN_POINTS = 12, 8, 3
_FAMILY_POINTS, _NOFOLLOW_FAMILY_POINTS = 1, 4
_MOST_FEATURES, _MOST_LEADS, _SAVED_LEADS = 400, 300, 30
_WAKING_PAGES, _QUIET_PAGES = 2, 100
_EXEMPT = Flag.SEED | Flag.IN_SITEMAP | Flag.FOCUSED | Flag.REDIRECT | Flag.COUNTED


class Choice(Enum):
    """What to do with the URL at the head of a queue."""

    FETCH = auto()
    DEMOTE = auto()
    SKIP = auto()


class Evidence(msgspec.Struct, array_like=True, gc=False):
    """What the fetched URLs of one shape or family gave, and what became of the others."""

    points: int = 0  # since the last useful one
    useful: int = 0
    demoted: int = 0
    skipped: int = 0
    next_sample: int = 3  # after so many are skipped
    last_parent: int = 0
    is_family: bool = False

    @property
    def is_proven(self) -> bool:
        """The first page of any kind looks new, so one is no proof."""
        return self.useful > 1

    def reaches(self, points: int) -> bool:
        per_useful = _FAMILY_POINTS_PER_USEFUL if self.is_family else _POINTS_PER_USEFUL
        return self.points >= points + per_useful * max(self.useful - 1, 0)


class Lead(msgspec.Struct, array_like=True, gc=False):
    """A page without content that had new links. It was useful if they lead to content."""

    features: list[str]
    parent: int | None


class SavedRules(msgspec.Struct, omit_defaults=True):
    """What a site's next worker, or the next run, needs of the learner."""

    evidence: dict[str, Evidence] = {}
    leads: dict[int, Lead] = {}
    has_indexed_pages: bool = False  # if all pages are noindex, that says nothing about any one
    wasted: int = 0  # fetches that --lean would have skipped
    wasted_example: str = ""


class LearnedRules:
    """The learner of one site. On a site of plain pages it sleeps, as judging a page is costly."""

    def __init__(self, saved: SavedRules, *, is_lean: bool) -> None:
        self._state, self._evidence, self._is_lean = saved, saved.evidence, is_lean
        self.judge: PageJudge | None = PageJudge() if is_lean or saved.evidence else None
        self.has_undone = False  # so demoted URLs may deserve their old place
        # The undone rules that have skipped URLs, each with the last key that was queued again.
        self.to_requeue: dict[str, int | None] = {
            name: None
            for name, evidence in saved.evidence.items()
            if evidence.skipped and not evidence.reaches(_RULE_POINTS) and is_lean
        }
        self._odd_pages = self._content_run = 0

    @property
    def trusts_noindex(self) -> bool:
        return self._state.has_indexed_pages

    def saved(self) -> SavedRules:
        state = self._state
        if not state.evidence:
            return SavedRules()
        return msgspec.structs.replace(
            state,
            evidence={name: msgspec.structs.replace(one) for name, one in state.evidence.items()},
            leads=dict(list(state.leads.items())[-_SAVED_LEADS:]),
        )

    def note_indexed_page(self) -> None:
        self._state.has_indexed_pages = True

    def note_odd_page(self) -> None:
        """Wakes the learner once a few pages have shown a sign of being views."""
        self._odd_pages += 1
        if self._odd_pages >= _WAKING_PAGES:
            self.judge, self._content_run = PageJudge(), 0

    def choose(self, url: Url) -> tuple[Choice, str]:
        """Returns the choice and, for a URL that is skipped, its rule."""
        if url.flags & _EXEMPT or url.kind != Kind.PAGE:
            return Choice.FETCH, ""
        if not url.flags & Flag.DEMOTED:
            return Choice.DEMOTE if self._demotes(url) else Choice.FETCH, ""
        features = features_of(url.url, url.referer)
        if not (self._is_lean and (rule := self._against(url, features, _RULE_POINTS))):
            return Choice.FETCH, ""
        evidence = self._evidence[rule]
        if evidence.skipped < evidence.next_sample:
            evidence.skipped += 1
            return Choice.SKIP, rule
        evidence.next_sample += _sample_gap(url, features, evidence.skipped)
        return Choice.FETCH, ""

    def doubts(self, url: Url) -> bool:
        features = features_of(url.url, url.referer)
        return self._is_disowned(url, features) or bool(
            self._against(url, features, _DEMOTING_POINTS)
        )

    def learn(self, url: Url, features: UrlFeatures, value: Value, *, has_new_links: bool) -> None:
        names, state = [features.shape, *features.families], self._state
        if value == Value.CONTENT or (value == Value.NEW_TEXT and not features.names_parent):
            # Most pages with content have a shape of their own, which is not worth keeping.
            is_shared = (
                features.shape in self._evidence or features.names_parent or "N" in features.shape
            )
            self._credit(names[not is_shared :])
            self._credit_leads(url.parent)
            self._sleep_if_quiet()
            return
        if value == Value.NEW_TEXT and features.names_parent:
            self._credit_leads(url.parent)
        is_nofollow = url.flags & Flag.REL_NOFOLLOW
        if has_new_links:
            state.leads[url.key] = Lead(names, url.parent)
            if len(state.leads) > _MOST_LEADS:
                del state.leads[next(iter(state.leads))]
        if value == Value.NEXT_PAGE:
            self._credit(names[:1], is_proof=True)
        elif value in (Value.NOTHING, Value.ERROR) or (value == Value.UNCLEAR and is_nofollow):
            self._content_run = 0
            if (
                url.flags & Flag.DEMOTED
                and not self._is_lean
                and self._against(url, features, _RULE_POINTS)
            ):
                state.wasted, state.wasted_example = state.wasted + 1, url.url
            self._blame(url, features, is_error=value == Value.ERROR)

    def note_requeued(self, rule: str) -> None:
        del self.to_requeue[rule]
        self._evidence[rule] = msgspec.structs.replace(
            self._evidence[rule], skipped=0, next_sample=3
        )

    def _demotes(self, url: Url) -> bool:
        if self._is_disowned(url, features := features_of(url.url, url.referer)):
            return True
        if not (name := self._against(url, features, _DEMOTING_POINTS)):
            return False
        evidence = self._evidence[name]
        evidence.demoted += 1
        # The 16th, the 64th and so on keep their place, in case the first few misled.
        is_sample = evidence.demoted >= 16 and evidence.demoted == 4 ** (
            evidence.demoted.bit_length() // 2
        )
        return not is_sample

    def _is_disowned(self, url: Url, features: UrlFeatures) -> bool:
        """Whether its link has rel=nofollow, and no such URLs have proved useful."""
        if not url.flags & Flag.REL_NOFOLLOW:
            return False
        known = map(self._evidence.get, (features.shape, *features.families))
        return not any(evidence and evidence.is_proven for evidence in known)

    def _against(self, url: Url, features: UrlFeatures, points: int) -> str | None:
        """Returns the shape or family, if any, that speaks against a URL with so many points."""
        if shape := self._evidence.get(features.shape):
            if shape.reaches(points):
                return features.shape
            if shape.is_proven:
                return None
        # Each kind of link from a page with content to a view of it gets a trial of its own.
        if features.names_parent and url.parent not in self._state.leads:
            return None
        for name in features.families:
            if (family := self._evidence.get(name)) and family.reaches(points):
                return name
        return None

    def _blame(self, url: Url, features: UrlFeatures, *, is_error: bool) -> None:
        shape, is_nofollow = self._evidence_of(features.shape), url.flags & Flag.REL_NOFOLLOW
        # A tool's link recurs from page to page. Many links on one page are more likely its items.
        is_tool = features.names_parent and url.parent != shape.last_parent
        shape.last_parent = url.parent or 0
        if is_tool or is_nofollow:
            shape.points += _NOFOLLOW_POINTS if is_nofollow else _TOOL_POINTS
        else:
            shape.points += 1 if is_error else _PLAIN_POINTS
        for name in () if is_error else features.families:
            self._evidence_of(name).points += (
                _NOFOLLOW_FAMILY_POINTS if is_nofollow else _FAMILY_POINTS
            )

    def _credit(self, names: list[str], *, is_proof: bool = False) -> None:
        for name in names:
            evidence = self._evidence_of(name)
            self.has_undone |= evidence.demoted > 0
            if evidence.skipped:
                self.to_requeue.setdefault(name, None)
            evidence.points = evidence.demoted = 0
            evidence.useful = max(evidence.useful, is_proof) + 1

    def _credit_leads(self, parent: int | None) -> None:
        while parent is not None and (lead := self._state.leads.pop(parent, None)):
            self._credit(lead.features, is_proof=True)
            parent = lead.parent

    def _sleep_if_quiet(self) -> None:
        self._content_run += 1
        if self._content_run % _QUIET_PAGES:
            return
        if not any(one.reaches(_DEMOTING_POINTS) for one in self._evidence.values()):
            self.judge, self._odd_pages = None, 0

    def _evidence_of(self, name: str) -> Evidence:
        if name not in self._evidence:
            if len(self._evidence) >= _MOST_FEATURES:
                self._forget_weakest()
            self._evidence[name] = Evidence(is_family=name.endswith(ANY))
        return self._evidence[name]

    def _forget_weakest(self) -> None:
        def strength(name: str) -> tuple[bool, int]:
            one = self._evidence[name]
            return name in self.to_requeue, one.skipped + one.points + _PLAIN_POINTS * one.useful

        for name in sorted(self._evidence, key=strength)[: _MOST_FEATURES // 4]:
            del self._evidence[name]
            self.to_requeue.pop(name, None)


def _sample_gap(url: Url, features: UrlFeatures, skipped: int) -> int:
    """The surer the site's sign, the faster the samples thin out."""
    if url.flags & Flag.REL_NOFOLLOW:
        return max(16, 3 * skipped)
    return max(8, skipped) if features.names_parent else max(4, skipped // 8)
