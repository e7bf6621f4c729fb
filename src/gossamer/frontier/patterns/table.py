"""A site's table of URL patterns, and of what each has yielded. rules.py fills it and reads it."""

import msgspec

from gossamer.frontier.patterns.shapes import ANY

FIRST_SAMPLE = 3
_MOST_ROWS, _SAVED_ROWS, _SAVED_FIELDS = 2400, 400, 7
_MOST_HUBS, _SAVED_HUBS = 300, 30
_STRENGTH_PER_USEFUL = 3


class PatternStats(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One row: what the fetched URLs of a pattern gave, and what became of the others."""

    points: int = 0  # for the fetches without value since the last useful one
    useful: int = 0
    demoted: int = 0
    skipped: int = 0
    next_sample: int = FIRST_SAMPLE  # after so many are skipped
    last_parent: int = 0
    is_family: bool = False
    # The remaining fields are not stored.
    duplicate_run: int = 0  # near-duplicates in a row
    run_without_content: int = 0  # as above, but these pages may have led to others
    choices: int = 0  # filtered pages with a choice of known links that no other had
    narrowings: int = 0  # filtered pages that offered further parameters
    last_figures: int | None = None  # a hash of the last compared page's numbers
    last_length: int = 0  # of the last page's text
    last_excerpt: bytes = b""  # from its middle
    # The learner's schedule of checks for near-duplicates, in pages.
    until_check: int = 10
    check_gap: int = 25
    extra_checks: int = 0
    trial_checks: int = 60

    @property
    def is_proven(self) -> bool:
        """The first page of any kind looks new, so one is no proof."""
        return self.useful > 1


class Hub(msgspec.Struct, array_like=True, gc=False):
    """A page without content that had new links. It was useful if they lead to content."""

    patterns: list[str]
    parent: int | None


class SavedPatterns(
    msgspec.Struct, omit_defaults=True, rename={"rows": "evidence", "hubs": "leads"}
):
    """What a site's next worker, or the next run, needs of the table."""

    rows: dict[str, PatternStats] = {}
    hubs: dict[int, Hub] = {}
    has_indexed_pages: bool = False  # if all pages are noindex, that says nothing about any one
    wasted: int = 0  # fetches that --lean would have skipped
    wasted_example: str = ""


class PatternTable:
    """The rows of one site, within a bound: those that say least are forgotten first."""

    def __init__(self, saved: SavedPatterns) -> None:
        self.rows, self.hubs = saved.rows, saved.hubs
        self.has_indexed_pages = saved.has_indexed_pages
        self.wasted, self.wasted_example = saved.wasted, saved.wasted_example
        self.exhausted: set[str] = set()  # the patterns that are cut as traps
        # The undone rules that have skipped URLs, each with the last key that was queued again.
        self.to_requeue: dict[str, int | None] = {}

    def row(self, name: str) -> PatternStats:
        row = self.rows.get(name)
        if row is None:
            row = self.rows[name] = PatternStats(is_family=name.endswith(ANY))
        return row

    def add_hub(self, key: int, hub: Hub) -> None:
        self.hubs[key] = hub
        if len(self.hubs) > _MOST_HUBS:
            del self.hubs[next(iter(self.hubs))]

    def note_requeued(self, name: str) -> None:
        del self.to_requeue[name]
        row = self.row(name)
        row.skipped, row.next_sample = 0, FIRST_SAMPLE

    def make_room(self) -> None:
        """Call it between fetches, so that no row goes while it is in use."""
        if len(self.rows) > _MOST_ROWS:
            for name in sorted(self.rows, key=self._strength)[: _MOST_ROWS // 4]:
                del self.rows[name]
                self.to_requeue.pop(name, None)
                self.exhausted.discard(name)

    def saved(self) -> SavedPatterns:
        names = [name for name, row in self.rows.items() if row.points or row.useful]
        if not names:
            return SavedPatterns()
        return SavedPatterns(
            rows={
                name: PatternStats(*msgspec.structs.astuple(self.rows[name])[:_SAVED_FIELDS])
                for name in sorted(names, key=self._strength)[-_SAVED_ROWS:]
            },
            hubs=dict(list(self.hubs.items())[-_SAVED_HUBS:]),
            has_indexed_pages=self.has_indexed_pages,
            wasted=self.wasted,
            wasted_example=self.wasted_example,
        )

    def _strength(self, name: str) -> tuple[bool, int]:
        row = self.rows[name]
        yielded = row.points + _STRENGTH_PER_USEFUL * row.useful + row.duplicate_run
        # A pattern that is being checked closely may be a trap that has just begun.
        return name in self.to_requeue, row.skipped + yielded + row.extra_checks + row.check_gap
