"""Learns which of a site's pages gain from being rendered.

Pages with one URL pattern and the same scripts form a group, whose first pages are rendered as
samples. A group that has gained links or text is rendered whole, until many pages in a row gain
nothing. Any other is sampled ever more rarely, and a later gain brings back its unrendered pages.
"""

from typing import NamedTuple

import msgspec

from gossamer.frontier.patterns.shapes import template_of
from gossamer.model.rendering import RenderChoice
from gossamer.page.html.scripts import Scripts

_ANY_PATTERN = "*"
_MOST_GROUPS = 200  # of a site; pages of further kinds share one group
_FIRST_SAMPLES, _FIRST_SAMPLES_OF_SHELLS = 2, 6
_SAMPLES_FOR_SCRIPTS, _SAMPLES_FOR_PATTERN = 3, 12  # after these, new groups are taken to be alike
_SAMPLES_FOR_SITE = 6  # after these and no gain, one first sample is enough
_FIRST_CHECK, _CHECK_GROWTH, _RAREST_CHECK = 16, 4, 500  # in pages skipped
_CLEAN_PER_GAIN, _MOST_CLEAN = 10, 100  # renderings without a gain, after which they stop


class Group(msgspec.Struct, array_like=True, gc=False):
    """The pages of a site that have one URL pattern and the same scripts."""

    pattern: str
    scripts: int
    is_shell: bool
    gains: int = 0  # renderings that added links or text
    clean: int = 0  # renderings that added nothing, since the last gain
    failures: int = 0
    skipped: int = 0  # pages that were not rendered, since the last gain
    next_check: int = _FIRST_CHECK

    @property
    def needs_rendering(self) -> bool:
        return self.clean < min(self.gains * _CLEAN_PER_GAIN, _MOST_CLEAN)

    def is_checked_next(self) -> bool:
        """Counts the page as skipped, unless it is its turn to be a sample."""
        if self.skipped < self.next_check:
            self.skipped += 1
            return False
        self.next_check += min(self.next_check * (_CHECK_GROWTH - 1), _RAREST_CHECK)
        return True


class _Saved(msgspec.Struct, omit_defaults=True):
    """What a RenderLearner keeps for the site's next worker."""

    groups: list[Group] = []
    to_review: dict[str, int | None] = {}


class GroupKey(NamedTuple):
    """Names a Group."""

    pattern: str
    scripts: int
    is_shell: bool


class RenderLearner:
    """Chooses the pages of one site that --render auto renders."""

    __slots__ = ("_groups", "_requeued", "_samples", "to_review")

    def __init__(self, encoded: bytes = b"") -> None:
        saved = msgspec.msgpack.decode(encoded, type=_Saved) if encoded else _Saved()
        self._groups = {GroupKey(g.pattern, g.scripts, g.is_shell): g for g in saved.groups}
        self._samples: dict[GroupKey, int] = {}  # those that are under way
        self._requeued: dict[GroupKey, int] = {}  # stored pages that were chosen as samples
        # The patterns whose skipped pages must be looked at again, each with the last key done.
        self.to_review = dict(saved.to_review)

    def saved(self) -> bytes:
        groups = list(self._groups.values())
        return msgspec.msgpack.encode(_Saved(groups, self.to_review)) if groups else b""

    @staticmethod
    def has_pattern(url: str, pattern: str) -> bool:
        return pattern in (_ANY_PATTERN, template_of(url))

    def group_of(self, url: str, scripts: Scripts) -> GroupKey:
        key = GroupKey(template_of(url), *scripts)
        if key not in self._groups:
            if len(self._groups) >= _MOST_GROUPS:
                key = GroupKey(_ANY_PATTERN, 0, scripts.is_shell)
            self._groups.setdefault(key, Group(*key))
        return key

    def choose(self, key: GroupKey, *, is_due: bool = False) -> RenderChoice | None:
        """None means that samples under way will decide. `end_sample` must follow a SAMPLE."""
        group, under_way = self._groups[key], self._samples.get(key, 0)
        if group.needs_rendering:
            return RenderChoice.NEEDED
        missing = 0 if is_due else self._missing_samples(group)
        if 0 < missing <= under_way:
            return None
        if not (is_due or missing or group.is_checked_next()):
            return RenderChoice.NOT_NEEDED
        self._samples[key] = under_way + 1
        return RenderChoice.SAMPLE

    def wants_stored(self, key: GroupKey, *, is_counted: bool) -> bool:
        """Whether to fetch a stored page again. If so, it is chosen then with `is_due`.

        `is_counted` says that the page has been skipped before.
        """
        group, requeued = self._groups[key], self._requeued.get(key, 0)
        if group.gains:
            return True
        if requeued < self._missing_samples(group):
            self._requeued[key] = requeued + 1
            return True
        return not is_counted and group.is_checked_next()

    def end_sample(self, key: GroupKey) -> None:
        if (left := self._samples.pop(key, 0) - 1) > 0:
            self._samples[key] = left

    def learn(self, key: GroupKey, *, has_gained: bool) -> None:
        group = self._groups[key]
        if not has_gained:
            group.clean += 1
            return
        is_first_gain, group.gains, group.clean = not group.gains, group.gains + 1, 0
        for other in self._groups.values() if is_first_gain else ():
            # It may have been skipped only for being like this group.
            if other.skipped and other.clean < _FIRST_SAMPLES and _are_alike(other, group):
                self.to_review[other.pattern] = None
        if group.skipped:
            self.to_review[group.pattern] = None
        group.skipped, group.next_check = 0, _FIRST_CHECK

    def adopt(self, encoded: bytes) -> None:
        """Joins in what another partition has saved. A gain of either undoes the other's choices."""
        other = RenderLearner(encoded)
        for teacher, pupil in ((self, other), (other, self)):
            for key, taught in teacher._groups.items():
                group = pupil._groups.setdefault(key, Group(*key))
                if taught.gains > group.gains:
                    pupil.learn(key, has_gained=True)
                    group.gains = taught.gains
        for key, group in other._groups.items():
            own = self._groups[key]
            own.skipped = max(own.skipped, group.skipped)
        self.to_review.update(dict.fromkeys(other.to_review))

    def note_failure(self, key: GroupKey) -> None:
        self._groups[key].failures += 1

    def _missing_samples(self, group: Group) -> int:
        if group.is_shell:  # without rendering it has nothing, so a failure is no reason to stop
            return max(_FIRST_SAMPLES_OF_SHELLS - group.clean, 0)
        missing = _FIRST_SAMPLES - group.clean - group.failures // 2
        if missing <= 0 or self._is_like_static_pages(group):
            return 0
        groups = self._groups.values()
        is_static_site = sum(other.clean for other in groups) >= _SAMPLES_FOR_SITE
        return missing - (is_static_site and not any(other.gains for other in groups))

    def _is_like_static_pages(self, group: Group) -> bool:
        """Whether enough pages with its scripts, or its pattern, were sampled and none has gained."""
        alike = [other for other in self._groups.values() if _are_alike(other, group)]
        if any(other.gains for other in alike):
            return False
        return (
            sum(g.clean for g in alike if g.scripts == group.scripts) >= _SAMPLES_FOR_SCRIPTS
            or sum(g.clean for g in alike if g.pattern == group.pattern) >= _SAMPLES_FOR_PATTERN
        )


def _are_alike(one: Group, other: Group) -> bool:
    return one.is_shell == other.is_shell and (
        one.scripts == other.scripts or one.pattern == other.pattern
    )
