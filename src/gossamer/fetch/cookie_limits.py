"""Chooses the cookies to keep when there are more than a server would take."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from gossamer.model.cookies import Cookie

# Most servers refuse a request head of over 8 kB, and some one of over 4 kB.
LONGEST_HEADER = 3500
MOST_IN_HEADER = 50
_LONGEST_ON_REQUEST = 7000
_SPARE_BYTES, _SPARE_COOKIES = 500, 10  # for what the server sets beside a large login
_FIRST_WORD = re.compile(r"(?:__Host-|__Secure-)?[^A-Za-z]*([A-Za-z]*)")


def fit_header(cookies: Sequence[Cookie]) -> list[Cookie]:
    """The cookies to send, of those that match a request. Both lists are oldest first."""
    given = [cookie for cookie in cookies if cookie.given]
    set_together = Counter[float]()
    for cookie in cookies:
        if cookie.set_at is not None:
            set_together[cookie.set_at] += _size(cookie)
    room = max(LONGEST_HEADER, sum(map(_size, given)) + _SPARE_BYTES)
    # A server that sets more than the limit in one response expects to get it back.
    if (largest := max(set_together.values(), default=0)) > LONGEST_HEADER:
        room = max(room, min(largest + _SPARE_BYTES, _LONGEST_ON_REQUEST))
    return most_needed(cookies, max(MOST_IN_HEADER, len(given) + _SPARE_COOKIES), room)


def most_needed(cookies: Sequence[Cookie], count: int, room: float) -> list[Cookie]:
    """At most `count` cookies, of `room` bytes in all. Both lists are oldest first.

    The user's cookies come first. Half of what is left goes to the oldest, where sessions and
    consent usually are. The rest goes to the newest and to those least like the others, as a site
    that sets a cookie for each page gives them similar names or sizes.
    """
    by_age = range(len(cookies))
    crowding = [
        name + size
        for name, size in zip(
            _places_in_groups([(c.domain, _first_word(c.name)) for c in cookies]),
            _places_in_groups([(c.domain, len(c.value).bit_length()) for c in cookies]),
            strict=True,
        )
    ]
    kept: set[int] = set()
    used = 0

    def keep(number: int) -> None:
        nonlocal used
        size = _size(cookies[number])
        if number not in kept and len(kept) < count and used + size <= room:
            kept.add(number)
            used += size

    for number in by_age:
        if cookies[number].given:
            keep(number)
    half_count, half_room = (count + len(kept)) / 2, (room + used) / 2
    for number in by_age:
        if len(kept) >= half_count or used >= half_room:
            break
        keep(number)
    for number in sorted(by_age, key=lambda n: (crowding[n], min(n, len(cookies) - 1 - n))):
        keep(number)
    return [cookies[number] for number in sorted(kept)]


def _places_in_groups(keys: Sequence[Hashable]) -> list[int]:
    """How far each item is from being the first or the last that has its key."""
    totals, places = Counter(keys), []
    seen: dict[Hashable, int] = defaultdict(int)
    for key in keys:
        places.append(min(seen[key], totals[key] - 1 - seen[key]))
        seen[key] += 1
    return places


def _first_word(name: str) -> str:
    return match[1] if (match := _FIRST_WORD.match(name)) else ""


def _size(cookie: Cookie) -> int:
    return len(cookie.name) + len(cookie.value) + len("=; ")
