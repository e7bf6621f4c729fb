import calendar
import datetime
import random

import pytest
from support.learner import fetch_of, new_learner

from gossamer.model.urls import Url


def day(n):
    return datetime.date(2000, 1, 1) + datetime.timedelta(n)


def pages_until_cut(make, most):
    learner = new_learner()
    for n in range(most):
        path, text = make(n)
        fetch = fetch_of(Url(f"http://e.org{path}", n), text.encode())
        if learner.observe(fetch, known_urls=n).is_duplicate and learner.rules.cuts(
            f"http://e.org{make(n + 1)[0]}"
        ):
            return n
    return most


@pytest.mark.parametrize(
    "make",
    [
        lambda n: (f"/cal/{day(n)}", f"Events on {day(n):%A, %B %d, %Y} None found."),
        lambda n: (f"/m?at={n}", " ".join(calendar.month(2000 + n // 12, n % 12 + 1).split())),
        lambda n: ("/a/b" * (n + 1), "The same page"),
        lambda n: ("/s?q=" + "x" * n, f"No results for {'x' * n}"),
        lambda n: (f"/list?page={n}", f"Page {n} is empty. Back to {n - 1} or on to {n + 1}"),
        lambda n: (f"/p?token={random.Random(n).getrandbits(99):x}", f"Hello at 10:{n % 60:02}"),
    ],
    ids=["days", "months", "path", "query", "pager", "session"],
)
def test_endless_patterns_end(make):
    assert pages_until_cut(make, 2000) < 400


@pytest.mark.parametrize(
    "make",
    [
        lambda n: (f"/item?id={n}", f"Bolt. Part {n * 7919 % 1000003} costs {n % 89}.50"),
        lambda n: (f"/item?id={n}", f"Bolt number {n}. Price {n * 31 % 977}.00"),
    ],
)
def test_a_catalogue_that_differs_only_in_figures_is_whole(make):
    assert pages_until_cut(make, 100_000) == 100_000
