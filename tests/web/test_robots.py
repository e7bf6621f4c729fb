import json
from base64 import b64decode

import pytest
from support.outside import conformance_set

from gossamer.web.rules.robots import Robots, product_token
from gossamer.web.rules.signals import Signal, read_signals
from gossamer.web.urls.parts import path_of
from gossamer.web.urls.resolve import resolve


def test_standard_cases_pass_but_where_the_rfc_differs():
    lines = (conformance_set("robots") / "cases.jsonl").read_text().splitlines()
    cases = [case for case in map(json.loads, lines) if case["type"] == "STANDARD"]
    wrong = []
    for case in cases:
        url = resolve("http://foo.bar/", case["url"])
        rule = Robots(b64decode(case["robots_b64"]), case["agent"]).forbids(path_of(url))
        if (rule is None) != case["allowed"]:
            wrong.append(path_of(url))
    assert len(cases) == 124
    # RFC 9309 section 2.2.2 compares paths after percent-encoding both sides alike.
    assert sorted(wrong) == ["/foo/bar/%E3%83%84", "/foo/bar/%E3%83%84", "/foo/bar/baz"]


@pytest.mark.parametrize(
    ("rules", "path", "line"),
    [
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b/c", None),
        ("User-agent: *\nDisallow: /\nUser-agent: Gossamer/1.0\nDisallow: /x", "/x", 4),
        ("User-agent: goss\nDisallow: /", "/x", None),
        ("User-agent: *\r\nDisallow: /*.pdf$", "/a.pdf", 2),
        ("User-agent: *\nDisallow: /*.pdf$", "/a.pdf?x", None),
        ("User-agent: *\nDisallow: /ü", "/%C3%BC", 2),
    ],
)
def test_the_deciding_line_is_named(rules, path, line):
    rule = Robots(rules.encode(), "gossamer").forbids(path)
    assert (rule and rule.line) == line


def test_our_name_is_found_in_a_browser_style_agent():
    assert product_token("Mozilla/5.0 (compatible; MyBot/2.1; +https://e.org)") == "mybot"


def test_opt_outs_for_other_agents_do_not_count():
    headers = {
        "x-robots-tag": "otherbot: nofollow\nmax-image-preview: none, noai",
        "tdm-reservation": "1",
    }
    signals = read_signals(
        headers, [("gossamer", "NoArchive"), ("otherbot", "noindex")], "gossamer"
    )
    assert signals == Signal.NOAI | Signal.TDM_RESERVED | Signal.NOARCHIVE


@pytest.mark.parametrize(
    ("lines", "delay"),
    [
        ("User-agent: *|Crawl-delay: 1|User-agent: Other|Crawl-delay: 60", 1),
        ("User-agent: Other|Crawl-delay: 60|User-agent: *", 0),
        ("User-agent: *|Sitemap: /s|User-agent: Other|Crawl-delay: 60", 0),
        ("User-agent: Gossamer|Crawl-delay: 2|User-agent: *|Crawl-delay: 60", 2),
        ("User-agent: *|User-agent: Other|Crawl-delay: 60", 60),
    ],
)
def test_a_crawl_delay_belongs_to_the_agents_just_above_it(lines, delay):
    robots = Robots(f"{lines}|Disallow: /no".replace("|", "\n").encode(), "gossamer")
    assert robots.crawl_delay == delay and robots.forbids("/no")
