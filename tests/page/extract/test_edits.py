"""Which differences between two versions of a page count, before any second fetch."""

from datetime import datetime

import pytest

from gossamer.fetch.body import Body
from gossamer.fetch.head import parse_head
from gossamer.frontier.recrawl.noise import SiteNoise
from gossamer.page.extract.comparison import Reading, Served, difference
from gossamer.page.extract.edits import edits_between
from gossamer.settings import NO_SELECTORS, Selectors

MONDAY, TUESDAY = "2026-03-02T07:00:05Z", "2026-03-03T08:30:41Z"


def reading(body, when=MONDAY, type="text/html; charset=utf-8", selectors=NO_SELECTORS, **options):
    head = parse_head(f"HTTP/1.1 200 OK\r\nContent-Type: {type}\r\n\r\n".encode())
    time = datetime.fromisoformat(when).timestamp()
    served = Served("https://example.org/", time, head, Body(body.encode()), None)
    return Reading(served, selectors, **options)


def shown(old, new, then=MONDAY, now=TUESDAY, **options):
    readings = reading(old, then, **options), reading(new, now, **options)
    fields, lines = difference(*readings, lambda spot: False)
    return [line for line in fields + lines if line[0] == "+"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("It is 07:00", "It is 08:30"),
        ("Now: 2:00:04 AM EST.", "Now: 3:30:40 AM EST."),
        ("2026-03-02T12:30:05.12+05:30", "2026-03-03T14:00:41.934+05:30"),
        ("Mon, 02 Mar 2026 07:00:05 GMT", "Tue, 03 Mar 2026 08:30:41 GMT"),
        ("Stand: Montag, 2. März 2026 um 08:00", "Stand: Dienstag, 3. März 2026 um 09:30"),
        ("Sunday, March 1, 2026 at 11:00 pm", "Tuesday, March 3, 2026 at 12:30 am"),
        ("07:00, 2 March 2026", "08:30, 3 March 2026"),
        ("Printed 02/03/26", "Printed 03/03/26"),
        ("现在是2026年3月2日 15:00。", "现在是2026年3月3日 16:30。"),
        ("現在16時00分です", "現在17時30分です"),
        ("<a href=?from=20260302070005>New</a>", "<a href=?from=20260303083041>New</a>"),
        ("<img src=a.png?1772434805123>", "<img src=a.png?1772526641000>"),
        ("<a href=?t=07%3A00%2C+2+March+2026>A</a>", "<a href=?t=08%3A30%2C+3+March+2026>A</a>"),
        ("Edited just now.", "Edited about 1 hour, 5 min ago."),
        ("Edited <b>23 hours</b> ago", "Edited <b>2 days</b> ago"),
        ("Posted an hour ago", "Posted yesterday"),
        ("vor 6 Tagen", "vor einer Woche"),
        ("il y a 3 jours", "il y a 4 jours"),
        ("发布于3天前，好", "发布于4天前，好"),
        ("<p class=a>One <b>word</b><script>1</script>", "<div>One word<!-- new --></div>"),
        ("<p>A</p><div hidden></div>", "<p>A</p><div></div><p hidden> </p>"),
        ("<input type=hidden value=1>", "<input type=hidden value=2>"),
        ("<a href=/a?utm_source=1>A</a>", "<a href=https://example.org/a>A</a>"),
    ],
)
def test_the_time_of_the_fetch_an_older_age_and_markup_are_no_difference(old, new):
    assert shown(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Open until 17:00", "Open until 15:30", "15:30"),  # each is the time in some zone
        ("Due 2026-03-02", "Due 2026-04-03", "2026-04-03"),
        ("Due 2 March 2026", "Due 3 May 2026", "3 May"),
        ("Open 2026-03-02", "Closed 2026-03-03", "Closed"),
        ("2 left", "3 left", "3 left"),
        ("At 07:00: 5 euros", "At 08:30: 6 euros", "6 euros"),
        ("Edited 3 days ago", "Edited 5 minutes ago", "5 minutes"),
        ("It takes 2 days", "It takes 3 days", "3 days"),
        ("Order today", "Order now", "now"),
        ("Rehearsal today", "Rehearsal last year", "last year"),
        (f"SHA {'ab12' * 16}", f"SHA {'cd34' * 16}", "cd34"),
        ("<a href=mailto:a@b.org>Mail</a>", "<a href=mailto:c@b.org>Mail</a>", "c@b.org"),
        ("<img src=a.png>", "<img src=b.png>", "b.png"),
        ("<input type=submit value=Buy>", "<input type=submit value='Sold out'>", "Sold out"),
        ("<button>Buy</button>", "<button disabled>Buy</button>", "disabled"),
        ("<select><option>S</select>", "<select><option>S<option>M</select>", "M"),
        ("<form action=/a><input></form>", "<form action=/b><input></form>", "/b"),
        ("<p>A", "<meta name=robots content=noindex><p>A", "robots: noindex"),
        ("<p>A", "<p>A<template shadowrootmode=open>B</template>", "B"),
        ("<p hidden>Sold out<p>In stock", "<p>Sold out<p hidden>In stock", "+Sold out"),
        ("<p style='display: none'>Closed", "<p>Closed", "+Closed"),
        ("<a aria-disabled=true>Book</a>", "<a>Book</a>", "+Book"),
        ("<button formaction=/a>Pay</button>", "<button formaction=/b>Pay</button>", "/b"),
        ("<img srcset='a.png 1x'>", "<img srcset='b.png 1x'>", "b.png"),
        ("<p>Oars", "<p><del>Oars</del>", "struck out"),
        ("<table><td>x<td></table>", "<table><td><td>x</table>", "empty"),
        ("<pre>a\nb</pre>", "<pre>a\nc</pre>", "+c"),
    ],
)
def test_every_other_difference_is_shown(old, new, expected):
    assert expected in "".join(shown(old, new))


def test_a_clock_that_moves_to_summer_time_is_still_the_time_of_the_fetch():
    assert not shown("At 08:00", "At 09:00", "2026-03-28T07:00:00Z", "2026-03-29T07:00:00Z")
    assert shown("At 08:00", "At 09:00", "2026-01-14T07:00:00Z", "2026-01-15T07:00:00Z")


def test_a_diff_leaves_out_noise_that_follows_a_new_line():
    page = "<p>Same{}<footer>Made at {}</footer>".format
    assert shown(page("", "07:00"), page("<h2>News</h2>", "08:30")) == ["+News"]


def test_selectors_choose_what_is_compared():
    page = "<nav>{}</nav><p class=ad>{}</p><div id=buy><button>{}</button></div><p>{}".format
    for selectors, expected in (
        (Selectors(("#buy",), ()), ["+C"]),
        (Selectors((), (".ad",)), ["+C", "+D"]),
    ):
        assert shown(page(*"abcd"), page(*"ABCD"), selectors=selectors) == expected


def test_a_body_that_is_too_large_to_read_counts_to_its_last_byte():
    start = "line\n" * 100
    assert "SHA-1" in shown(start + "a", start + "b", type="text/plain", largest=100)[0]


def spots(old, new, **options):
    edits = edits_between(reading(old, **options).outline, reading(new, **options).outline)
    return [spot for edit in edits for spot in edit.spots]


@pytest.mark.parametrize(
    ("page", "type"),
    [
        ("<p>{} views, {} euros", "text/html"),
        ("<p>Views: {} Price: {}", "text/html"),
        ("<table><tr><td>Views<td>{}<tr><td>Price<td>{}</table>", "text/html"),
        ("<table><tr><td>Oar<td>{}<td>{}</table>", "text/html"),
        ('{{"views":{{"n":{}}},"price":{{"n":{}}}}}', "application/json"),
        ("[{},{}]", "application/json"),
    ],
)
def test_a_noisy_value_does_not_hide_its_neighbour(page, type):
    noise = SiteNoise({})
    for number in range(3):
        noise.note_varied(spots(page.format(1, 5), page.format(2, 5), type=type), number)
    found = spots(page.format(70, 8), page.format(900, 9), type=type)
    assert sorted(SiteNoise(noise.saved()).is_noise(spot, 99) for spot in found) == [False, True]


def test_a_random_signature_in_a_link_hides_no_edit_of_its_paragraph():
    page = "<p>It costs {} euros. <a href='/pay?signature={}'>Pay</a>".format
    noisy = spots(page(5, "a/b+Cd1eF/gh2I"), page(5, "Zy9x8WvUt7sRqP"))
    found = spots(page(5, "Zy9x8WvUt7sRqP"), page(6, "//k+Lm3nO/p/4Q"))
    assert [spot in noisy for spot in found] == [False, True]


def test_one_pages_noise_is_not_yet_its_sites():
    noise, (spot,) = SiteNoise({}), spots("<p>5 euros", "<p>6 euros")
    noise.note_varied([spot], 1)
    assert not noise.is_noise(spot, 1)
    noise.note_varied([spot], 1)
    assert noise.is_noise(spot, 1) and not noise.is_noise(spot, 2)
    noise.note_varied([spot], 2)
    noise.note_varied([spot], 3)
    assert noise.is_noise(spot, 4) and not noise.is_noise(spot, 4, was_still=True)
