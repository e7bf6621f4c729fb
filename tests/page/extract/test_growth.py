"""The cost of a page's text grows no faster than the page."""

import time

import pytest
from support.single_pages import page, prose

POST = f"<meta name=date content=2020-01-01><article><div class=entry-content>{prose('tax', 9)}"


def seconds(html):
    began = time.process_time()
    assert page(html).markdown
    return time.process_time() - began


@pytest.mark.parametrize(
    ("start", "part", "count"),
    [
        ("", "<a href=/{0}>Link {0}</a><br>", 1500),
        (POST, "<span><math><mi>x</mi></math></span>", 300),
        (POST, "<noscript><img src={0}.png></noscript>", 600),
        (POST, f"<div>{prose('law {0}')}</div>", 500),
    ],
    ids=["links", "formulas", "pictures", "sections"],
)
def test_ten_times_the_parts_cost_about_ten_times_as_much(start, part, count):
    small, large = (
        start + "".join(map(part.format, range(n))) + "<p>End" for n in (count, 10 * count)
    )
    # A square would give 100. The margin is for the processor's caches and a busy machine.
    assert min(seconds(large), seconds(large)) < 25 * min(seconds(small), seconds(small))
