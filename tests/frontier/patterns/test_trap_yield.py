"""Whole crawls of traps and of sites that resemble them, through the real frontier."""

import pytest
from support.frontier import OfflineWorker
from support.learner import fetch_of, new_learner
from support.trap_sites import FINITE, SPELLINGS, TRAPS, shop

from gossamer.model.urls import Flag
from gossamer.web.urls.parts import path_of


def crawl(start, answer, most=2500):
    worker, paths = OfflineWorker(scope="host"), []
    site = worker.lease(f"http://e.org{start}")
    while len(paths) < most and (started := worker.start()):
        url = started[1]
        paths.append(path_of(url.url))
        is_file = paths[-1].endswith((".pdf", ".ics"))
        body = b"" if is_file else answer(paths[-1]).encode()
        fetch = fetch_of(url, body)
        is_duplicate = not is_file and site.learner.observe(fetch, len(paths)).is_duplicate
        worker.answer(started, *fetch.html.links, flags=Flag.FROM_DUPLICATE * is_duplicate)
    return paths


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_ends_and_its_goods_are_all_found(name):
    paths = crawl(*TRAPS[name])
    assert len(paths) < (1000 if "filters" in name else 500)
    assert sum(path.startswith("/item/") for path in paths) == 64 * ("filters" in name)


@pytest.mark.parametrize("name", FINITE)
def test_a_finite_site_loses_no_page(name):
    start, answer, wanted = FINITE[name]
    assert len(wanted - set(crawl(start, answer))) == 0


def test_a_large_shop_gives_all_its_goods_before_its_filters_are_cut():
    paths = crawl(*shop(*SPELLINGS["parameters"], paged=True, goods=240))
    assert sum(path.startswith("/item/") for path in paths) == 240
    assert len(paths) < 2500


def test_patterns_that_an_earlier_release_stored_still_cut():
    traps = new_learner(["e.org/cal?year", "e.org/a/b/**", "old.e.org/**"]).rules
    assert traps.cuts("http://e.org/cal?year=3000") == "e.org/cal?year"
    assert traps.cuts("http://e.org/a/b/a/b/") == "e.org/a/b/**"
    assert traps.cuts("http://old.e.org/x") == "old.e.org/**"
    assert traps.cuts("http://e.org/a/c") is None
