"""Finds where two versions of a page differ, and names each spot so that it can be found again.

A spot is a hash of a place in the page's template and of the words next to it. A value that the
passing of time explains is no difference, and has no spot.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple
from urllib.parse import unquote_plus

from gossamer.model.spots import Look, Spot
from gossamer.page.extract.outline import Line, place_in
from gossamer.web import times

MOST_ALIGNED_LINES = 5000  # aligning them takes quadratic time
_LONGEST_SPLIT_LINE = 20_000
_MOST_SPLIT_BYTES = 1_000_000  # of one page; lines past that are compared whole
_TOKEN = re.compile(
    rf"(?P<age>{times.AGE})|(?P<time>{times.TIME})"
    r"|(?P<duration>\d+(?:[.,]\d+)? ?(?:[mµμn]s|s|secs?|(?:milli)?seconds?)\b)"
    r"|(?P<token>(?<==)(?=[^&\s>]{12}|\w{0,12}%)[^&\s>]++|(?=[\w+%-]{0,15}\d)[a-z0-9_+%-]{16,}+={0,2}|[a-z0-9_]{20,}+)"
    r"|(?P<number>\d+(?:[.,]\d+)*+(?![a-z0-9]))|(?P<word>[a-z0-9]+|[^\W\d]+)|(?P<mark>\S)",
    re.I,
)
_LOOKS = {"duration": Look.DURATION, "token": Look.TOKEN, "time": Look.TIME}
_DIGITS = re.compile(r"\d+")
_LETTER = re.compile(r"[^\W\d]")


class Outline(NamedTuple):
    """One version of a page."""

    lines: Sequence[Line]
    fetched: Sequence[float]  # by the crawler's clock, and by the server's


class Edit(NamedTuple):
    """A line that was replaced, added or removed."""

    old: int | None  # the numbers of the lines
    new: int | None
    size: int
    values: Sequence[Spot] | None  # those that differ; None if the line's wording does
    line: Spot
    region: Spot  # the lines of the same place that follow one heading or the like
    fills_region: bool  # most of those are reworded

    @property
    def spots(self) -> Sequence[Spot]:
        """What this edit shows to vary."""
        if self.values is not None:
            return self.values
        return (self.line, self.region) if self.fills_region else (self.line,)

    def is_covered(self, is_noise: Callable[[Spot], bool]) -> bool:
        in_values = self.values is not None and all(map(is_noise, self.values))
        return in_values or is_noise(self.line) or is_noise(self.region)


def edits_between(old: Outline, new: Outline) -> list[Edit]:
    pairs = list(_differing_lines(old.lines, new.lines))
    values: dict[tuple[int | None, int | None], list[Spot] | None] = {}
    places, room = Counter(line.place for line in new.lines), _MOST_SPLIT_BYTES
    for one, other in pairs:
        values[one, other] = None
        if one is not None and other is not None:
            size = len(old.lines[one].text) + len(new.lines[other].text)
            if size <= min(room, _LONGEST_SPLIT_LINE):
                room -= size
                is_repeated = places[new.lines[other].place] > 1
                values[one, other] = _values(old, one, new, other, is_repeated=is_repeated)
    reworded = [pair for pair in pairs if values[pair] is None]
    in_old = _line_spots(old.lines, [pair[0] for pair in pairs], [pair[0] for pair in reworded])
    in_new = _line_spots(new.lines, [pair[1] for pair in pairs], [pair[1] for pair in reworded])
    return [
        Edit(one, other, size, values[one, other], line, region, fills_region)
        for one, other in pairs
        for size, line, region, fills_region in [in_old[one] if other is None else in_new[other]]
    ]


def _differing_lines(
    old: Sequence[Line], new: Sequence[Line]
) -> Iterator[tuple[int | None, int | None]]:
    before, after = [line.text for line in old], [line.text for line in new]
    has_same_layout = [line.place for line in old] == [line.place for line in new]
    if has_same_layout or max(len(old), len(new)) > MOST_ALIGNED_LINES:
        blocks = [(0, len(old), 0, len(new))]
    else:
        opcodes = SequenceMatcher(None, before, after).get_opcodes()
        blocks = [(a, b, c, d) for kind, a, b, c, d in opcodes if kind != "equal"]
    for start, end, new_start, new_end in blocks:
        if " ".join(before[start:end]) == " ".join(after[new_start:new_end]):
            continue  # only the markup between the words differs
        # A line may be added just before a noisy one, which must still meet its old form.
        while start < end and new_start < new_end and old[end - 1].place == new[new_end - 1].place:
            if end - start == new_end - new_start:
                break
            end, new_end = end - 1, new_end - 1
            if before[end] != after[new_end]:
                yield end, new_end
        for one, other in zip(range(start, end), range(new_start, new_end), strict=False):
            if before[one] != after[other]:
                yield one, other
        paired = min(end - start, new_end - new_start)
        yield from ((one, None) for one in range(start + paired, end))
        yield from ((None, other) for other in range(new_start + paired, new_end))


def _line_spots(
    lines: Sequence[Line], edited: Sequence[int | None], reworded: Sequence[int | None]
) -> dict[int | None, tuple[int, Spot, Spot, bool]]:
    """The size, the spots and `fills_region` of each edited line."""
    wanted, moving = set(edited), set(reworded)
    totals = Counter(line.place for line in lines)
    counts = Counter(lines[number].place for number in moving if number is not None)
    found: dict[int | None, tuple[int, Spot, Spot, bool]] = {}
    previous, distance, heading = "", 0, ""
    for number, (text, place) in enumerate(lines):
        distance += 1
        if number in wanted:
            line = _spot(place, f"line {distance} after {_DIGITS.sub('0', previous)}")
            region = _spot(place, f"region after {_DIGITS.sub('0', heading)}")
            found[number] = (len(text), line, region, 2 * counts[place] > totals[place])
        if number not in moving:
            previous, distance = text[:200], 0
            heading = heading if counts[place] else previous
    return found


def _values(
    old: Outline, one: int, new: Outline, other: int, *, is_repeated: bool
) -> list[Spot] | None:
    """The spots of the values that differ between two lines, or None if their wording does."""
    text, place = new.lines[other]
    before, after = list(_TOKEN.finditer(old.lines[one].text)), list(_TOKEN.finditer(text))
    if len(before) != len(after):
        return None
    differing = [at for at, token in enumerate(after) if token[0] != before[at][0]]
    words = sum(before[at][0].isalpha() and after[at][0].isalpha() for at in differing)
    if not differing or 2 * words >= max(1, sum(token.lastgroup == "word" for token in after)):
        return None
    spots, seen, wanted = [], Counter[str](), set(differing)
    label = _label_above(new.lines, other) if is_repeated else ""
    for at, token in enumerate(after):
        context = _context(after, at, label)
        seen[context] += 1
        if at not in wanted or _is_passing_time(before[at], old, token, new):
            continue
        if token.lastgroup == before[at].lastgroup == "duration" and token[0].endswith("ms"):
            # Short timings often repeat by chance, so those of one line stand for each other.
            name = f"timing in {_DIGITS.sub('0', text)}"
        else:
            name = f"value {seen[context]} at {context}"
        spots.append(_spot(place, name, _LOOKS.get(token.lastgroup or "", Look.PLAIN)))
    return spots


def _is_passing_time(
    before: re.Match[str], old: Outline, after: re.Match[str], new: Outline
) -> bool:
    before, after = _unescaped(before), _unescaped(after)
    if before.lastgroup == after.lastgroup == "age":
        return times.has_grown(before[0], after[0], new.fetched[0] - old.fetched[0])
    is_time = before.lastgroup == after.lastgroup == "time"
    return is_time and times.are_times_of_fetch(before[0], old.fetched, after[0], new.fetched)


def _unescaped(token: re.Match[str]) -> re.Match[str]:
    """A link's query may hold a time."""
    found = _TOKEN.match(text := unquote_plus(token[0])) if token.lastgroup == "token" else None
    return found if found and found.end() == len(text) else token


def _context(tokens: Sequence[re.Match[str]], at: int, label: str) -> str:
    """The words on both sides of a value. Where none comes before it, `label` stands in."""
    leading = [token for token in tokens[max(0, at - 4) : at] if token[0] not in ':="$€£#']
    is_labelled = leading and leading[-1].lastgroup == "word"
    before = _DIGITS.sub("0", leading[-1][0]) if is_labelled else label
    after = [token[0] for token in tokens[at + 1 : at + 2] if token.lastgroup == "word"]
    return f"{before}|{_DIGITS.sub('0', ''.join(after))}"


def _label_above(lines: Sequence[Line], number: int) -> str:
    """A cell of a table is known by the last words before it, and by how far back those are."""
    for distance in range(1, min(number, 50) + 1):
        text = lines[number - distance].text[:200]
        if _LETTER.search(text):
            return f"{_DIGITS.sub('0', text)} {distance}"
    return str(number)


def _spot(place: int, name: str, look: Look = Look.PLAIN) -> Spot:
    return Spot(place_in(place, name) >> 1, look)
