"""Applications show each page under many URLs. The crawl puts those last, and --lean skips them."""

import random

import msgspec
import pytest
from support import scripted_apps as apps
from support.learner import fetch_of, new_learner

from gossamer.frontier.patterns.shapes import narrow_patterns
from gossamer.frontier.patterns.url_hints import paging_mark
from gossamer.model.urls import Url


def test_lean_skips_a_wikis_tools_and_still_finds_articles_behind_a_noindex_index(gossamer, serve):
    routes, wanted = apps.wiki()
    site = serve(routes)
    summary = gossamer.crawl(site.url(), "--lean")
    assert wanted <= set(site.paths)
    assert len(site.paths) < 200  # of 649

    rule = f"{site.name}:{site.port}/w?do=edit&page=*"
    assert f"{rule}: nothing new" in summary.stdout + summary.stderr
    status = gossamer.json("status")
    assert (status["outcome"], status["advice"]) == ("complete", [])
    assert sum(one["count"] for one in status["learned_rules"]) == status["refused_by_rule"]["lean"]
    [(skipped,)] = gossamer.sql(f"select min(url) from urls where detail = '{rule}'")
    assert f"URLs like {rule} gave nothing new" in gossamer.run("why", skipped).stdout

    gossamer.run("add", skipped)
    gossamer.crawl()
    assert site.url(site.paths[-1]) == skipped
    gossamer.crawl("--no-lean")
    assert len(site.paths) == len(set(site.paths)) == 649


def test_content_comes_first_without_lean_and_the_waste_is_reported(gossamer, serve):
    routes, wanted = apps.wiki()
    site = serve(routes)
    said = gossamer.crawl(site.url(), "--strict")
    assert wanted <= set(site.paths[:170])
    assert len(set(site.paths)) == 649
    status = gossamer.json("status")
    [advice] = status["advice"]
    assert (status["outcome"], advice["cause"], advice["flag"]) == ("complete", "views", "--lean")
    assert advice["count"] > 400 and "--lean skips these" in said.stdout + said.stderr


def test_rules_survive_a_resume(gossamer, serve, on_either_table):
    routes, wanted = apps.wiki()
    site = serve(routes)
    for limit in (40, 80, 120, "none"):
        gossamer.crawl(site.url(), "--lean", "--max-pages", limit)
    assert wanted <= set(site.paths)
    assert len(site.paths) < 200


def test_lean_loses_no_content_where_a_sites_signs_mislead_or_are_missing(gossamer, serve):
    cases = {
        "shop": apps.shop(),
        "noindex": apps.misleading(lambda _: apps.NOINDEX),
        "canonical": apps.misleading(lambda _: apps.canonical("/")),
        "nofollow": apps.misleading(rel='rel="nofollow"'),
        "hard": apps.hard_to_tell(),
        "late": apps.late_content(),
    }
    sites = {name: serve(routes) for name, (routes, _) in cases.items()}
    gossamer.crawl(*(site.url() for site in sites.values()), "--lean", "--per-host", 1)
    assert {name: wanted - set(sites[name].paths) for name, (_, wanted) in cases.items()} == {
        name: set() for name in cases
    }
    shop = sites["shop"].paths
    assert sum(path.startswith("/b?") for path in shop) <= 5
    assert sum(path.endswith("csv") for path in shop) <= 12
    assert len(shop) < 320  # of 458; it varies from 147 to 227 with the order of the fetches


@pytest.mark.parametrize(
    ("url", "parent", "shape", "names_parent"),
    [
        ("/w?title=A+b&action=edit", "/wiki/A_b", "/w?action=edit&title=*", True),
        ("/wiki/Talk:Caf%C3%A9", "/wiki/Caf%C3%A9", "/wiki/Talk:*", True),
        ("/wiki/Cafeteria", "/wiki/Cafe", "/wiki/Cafeteria", False),
        ("/v.php?t=7&view=print", "/v.php?t=7", "/v.php?t=N&view=print", True),
        ("/post/8", "/post/", "/post/N", False),
        ("/?p=x;a=log", "/?p=other", "/?a=log&p=x", False),
    ],
)
def test_a_shape_leaves_out_numbers_and_the_linking_pages_name(url, parent, shape, names_parent):
    features = narrow_patterns(f"http://h{url}", f"http://h{parent}")
    assert (features.shape, features.names_parent) == (f"h{shape}", names_parent)


@pytest.mark.parametrize(
    ("url", "parent", "is_paging"),
    [
        ("/a?page=2", "/a", True),
        ("/a?after=xyz", "/a?after=abc", True),
        ("/blog/page/3/", "/blog/page/2/", True),
        ("/a?print=yes", "/a", False),
        ("/b/2", "/a/1", False),
    ],
)
def test_the_next_page_of_a_list_is_known_by_its_url(url, parent, is_paging):
    assert bool(paging_mark(f"http://h{url}", f"http://h{parent}")) == is_paging


def test_the_learners_memory_is_bounded_on_a_site_whose_urls_never_repeat():
    rng, learner = random.Random(1), new_learner(is_lean=True)
    for key in range(5000):
        word = "".join(rng.choices("abcdefgh", k=12))
        url = Url(f"http://h/{word}/{'x' * 300}?{word}={word}", key, parent=key - 1)
        if patterns := learner.observe(fetch_of(url, b"<p>The same"), key).hub_patterns:
            learner.rules.count_hub(url, patterns)
    assert len(msgspec.msgpack.encode(learner.table.saved())) < 120_000
    assert len(learner.table.rows) < 2500
