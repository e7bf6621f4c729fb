"""Shows how a page has changed, and finds all the pages of a crawl that have."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from gossamer.api import history, lookup
from gossamer.errors import GossamerError
from gossamer.extract.comparison import Reading, changed_fields, hunks
from gossamer.model.captures import Effect
from gossamer.storage.reading import DamagedRecord
from gossamer.storage.record_bytes import warc_date
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.db import meta
from gossamer.table.db.database import Database
from gossamer.table.history import captures, comparing, feed, points_in_time, snapshots
from gossamer.table.history.comparing import Answer
from gossamer.table.history.points_in_time import PointInTime
from gossamer.table.history.reader import CapturePruned, CaptureReader
from gossamer.table.queries import failures
from gossamer.web.html.fingerprint import stable
from gossamer.web.urls.keys import seen_form

_ABOUT_THE_CRAWLER = (408, 425, 429)  # these statuses say nothing of the page


class PageDiff(msgspec.Struct, frozen=True):
    """How one page differs from what it was at an earlier point."""

    url: str
    change: str  # new, changed or gone
    time: str
    status: int
    diff: str


class _State(NamedTuple):
    """A URL's last answer, and the last that held its page. An error leaves the page as it was."""

    answer: Answer
    page: Answer | None

    @classmethod
    def after(cls, answers: Sequence[Answer]) -> "_State | None":
        telling = [a for a in answers if not a.unrendered and a.status not in _ABOUT_THE_CRAWLER]
        if not (telling := [a for a in telling if not a.truncated] or telling):
            return None
        decisive = [a for a in telling if a.effect or (a.truncated and a.status < 300)]
        is_there = decisive and decisive[-1].effect != Effect.GONE
        return cls(telling[-1], decisive[-1] if is_there else None)

    @property
    def status(self) -> int:
        return 200 if self.answer.status == 304 else self.answer.status

    @property
    def time(self) -> str:
        return warc_date(self.answer.time)

    @property
    def fields(self) -> dict[str, str]:
        return {"status": str(self.status), "location": self.answer.location or ""}

    @property
    def response(self) -> tuple[int, bytes]:
        return self.status, _lasting_parts(self.answer.location or "")

    @property
    def body(self) -> int | None:
        """The stamp of the capture that holds the page's body."""
        return (self.page.original or self.page.stamp) if self.page else None


def _lasting_parts(url: str) -> bytes:
    """A redirect to a login often has a new token each time."""
    return stable(" ".join(re.split("[/?&=]", seen_form(url))).encode()) if url else b""


class _Comparer:
    """Compares two states of a URL."""

    def __init__(self, storage: CrawlStorage, db: Database) -> None:
        self._db, self._reader = db, CaptureReader(storage, db=db, in_order=False)
        self._settings, self._sites = meta.settings(db), meta.sites(db)

    def read(self, state: _State | None, *, as_served: bool = False) -> Reading:
        if not (state and state.page):
            return Reading(None)
        if not (found := captures.by_id(self._db, [state.page.id])):
            raise CapturePruned("this page's capture has just been pruned")
        page = self._reader.page(captures.with_body(self._db, found[0]))
        selectors = self._settings.selectors_for(self._sites.site_of_url(page.url))
        return Reading(page.served if as_served else page, only_main_text=any(selectors))

    def diff(self, old: _State | None, new: _State, *, exactly: bool) -> str:
        """Unless `exactly`, a new clock time, age or token alone is no difference."""
        has_new_response = not old or old.response != new.response
        fields = changed_fields(old.fields if old else {}, new.fields) * has_new_response
        lines: list[str] = []
        if not old or old.body != new.body:
            before, after = self.read(old), self.read(new)
            pages = (before.page, after.page)
            if not exactly and len({page.rendered for page in pages if page}) > 1:
                # To begin or to stop rendering a page is no change of it.
                before, after = self.read(old, as_served=True), self.read(new, as_served=True)
            has_new_words = before.words != after.words
            if (
                exactly
                or has_new_words
                or _lasting_parts(before.refresh) != _lasting_parts(after.refresh)
            ):
                own = changed_fields(before.fields, after.fields)
                fields += own
                lines = list(hunks(before.text, after.text))
                if has_new_words and not (own or lines):
                    lines = list(hunks(before.rest, after.rest))
        if not (fields or lines):
            return ""
        header = [
            f"--- {old.time if old else '(none)'}",
            f"+++ {new.time}",
            *["@@ response @@"] * bool(fields),
        ]
        return "\n".join([*header, *fields, *lines])


def of_url(
    storage: CrawlStorage, db: Database, url: str, since: str | None = None, at: str | None = None
) -> str:
    """Compares a page with what it was at `since`, or else with its last different version."""

    def answers(when: str | None) -> list[Answer]:
        stored = lookup.captures_of(db, url, moment := history.moment_at(db, when))
        forbidden = comparing.forbidden_bodies(db, moment)
        return comparing.with_refusals([*map(Answer.of, stored)], stored[-1].capture.key, forbidden)

    comparer, found = _Comparer(storage, db), answers(at)
    if new := _State.after(found):
        comparer.read(new)  # a lost record is an error, even with nothing to compare it with
        for old in [_State.after(answers(since))] if since else _earlier_states(found):
            with suppress(CapturePruned):
                if old and (text := comparer.diff(old, new, exactly=True)):
                    return text
        if any(a.status < 400 or a.effect for a in found):
            return ""
    raise GossamerError(f"{url} has not answered with a page")


def _earlier_states(answers: list[Answer]) -> Iterator[_State | None]:
    """The latest comes first. A server's error that has passed must not hide the last change."""
    for count in range(len(answers) - 1, 0, -1):
        if (last := answers[count - 1]).status < 500 and not last.original:
            yield _State.after(answers[:count])


def of_crawl(storage: CrawlStorage, db: Database, since: str | None) -> Iterator[PageDiff]:
    """Compares all pages, in the order of their URLs. By default, with those before the last run."""
    now = points_in_time.fixed(db, points_in_time.present(db))
    then, last_change = _starting_point(db, since, now)
    in_feed = feed.first_changes(db, last_change, then.time or 0.0)
    candidates, is_first_run = [], not comparing.has_pages(db, then)
    for page in comparing.pages_that_differ(db, then, now):
        old, new = _State.after(page.before), _State.after(page.after)
        if not (old and new and (old.response, old.body) == (new.response, new.body)):
            candidates.append((page.url, in_feed.get(page.key), old, new))
    comparer = _Comparer(storage, db)
    for url, reported, old, new in sorted(candidates, key=lambda candidate: candidate[0]):
        with suppress(CapturePruned):
            if found := _page_diff(comparer, url, reported, old, new, is_first_run=is_first_run):
                yield found


def _page_diff(
    comparer: _Comparer,
    url: str,
    reported: str | None,
    old: _State | None,
    new: _State | None,
    *,
    is_first_run: bool,
) -> PageDiff | None:
    """`reported` is the page's first entry in the feed, which outlives the captures."""
    if not new:  # a rollback has removed it
        return PageDiff(url, "gone", old.time, old.status, "") if old and old.page else None
    was_there = bool(old.page) if old else reported != "new"
    if not old and not (reported and (was_there or new.page)):
        return None
    change = "changed" if was_there == bool(new.page) else "gone" if was_there else "new"
    if not old and was_there:
        text = "(the earlier version has been pruned)"
    elif not old and is_first_run:
        text = ""
    else:
        try:
            if not (text := comparer.diff(old, new, exactly=False)):
                return None
        except DamagedRecord as error:
            text = f"({error})"
    return PageDiff(url, change, new.time, new.status, text)


def _starting_point(db: Database, since: str | None, now: PointInTime) -> tuple[PointInTime, int]:
    """The point to compare with, and the feed's last entry before it."""
    if since:
        last_change, time = history.feed_position(db, since)
        if snapshot := snapshots.every(db).get(since):
            return snapshot.moment, last_change
        return replace(now, time=time or feed.time_reached(db, last_change)), last_change
    if not (start := comparing.run_start(db)):
        raise GossamerError(
            "it is not known where this crawl's last run began; give --since, or crawl again"
        )
    if start.is_refresh and not failures.has_answer_after(db, start.last_capture):
        raise GossamerError("no page has answered the last refresh, so changes cannot be known")
    then = replace(now, last_capture=start.last_capture, last_change=start.last_change)
    return then, start.last_change
