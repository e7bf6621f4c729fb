import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.outside import conformance_set

from gossamer.web.urls.addresses import is_private
from gossamer.web.urls.keys import key_of, seen_form
from gossamer.web.urls.resolve import resolve
from gossamer.web.urls.sites import Sites, installed_suffix_list

BASE = "http://example.org/a/b?c/d"
PIECES = [
    *"/?&=;%.#\\@: aZ7é",
    "..",
    "%2e",
    "%7E",
    "%41",
    "%2F",
    "utm_source=",
    ";jsessionid=",
    "//",
    "http://",
]
hrefs = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def test_http_urls_are_read_as_browsers_read_them():
    cases = json.loads((conformance_set("url") / "urltestdata.json").read_text())
    checked = 0
    for case in (case for case in cases if isinstance(case, dict)):
        is_http = case.get("protocol") in ("http:", "https:")
        base = resolve(BASE, case["base"]) if (case["base"] or "").startswith("http") else None
        if is_http:
            href = case["href"].partition("#")[0]
            expected = case["origin"] + href[href.index("/", 8) :] if "origin" in case else href
            assert (
                resolve(
                    base or ("https://x.org/" if case["protocol"] == "http:" else BASE),
                    case["input"],
                )
                == expected
            ), case
            checked += 1
        elif base or case["input"].startswith(("http:", "https:")):
            other_scheme = "https://x.org/" if case["input"].startswith("http:") else BASE
            assert resolve(base or other_scheme, case["input"]) is None, case
            checked += 1
    assert checked >= 445


@given(hrefs)
@settings(max_examples=750)
def test_normalising_twice_equals_once(href):
    if url := resolve(BASE, href):
        assert resolve(BASE, url) == url
        assert seen_form(seen_form(url)) == seen_form(url)


PARTS = [
    *"ab1/._-~+=,@(?&%:;",
    "../",
    "./",
    "%2e",
    "http://a.b/",
    "http://a",
    "https://",
    "xn--",
    ".0x1/",
    ".1",
]


@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=7).map("".join))
@settings(max_examples=2000)
def test_the_short_cut_for_plain_links_agrees_with_the_parser(href):
    for base in (BASE, "https://e.org/", "http://e.org/a//b/c?d/e"):
        # A fragment keeps a link from the short cut.
        assert resolve(base, href) == resolve(base, f"{href}#")


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/p?id=1&utm_source=x", "/p?id=1", True),
        ("/p;jsessionid=AB12?PHPSESSID=9", "/p", True),
        ("/%7Eme", "/~me", True),
        ("/p?sid=1", "/p?sid=2", False),
        ("/docs", "/docs/", False),
        ("/a%2Fb", "/a/b", False),
    ],
)
def test_only_session_ids_and_tracking_are_left_out_of_the_key(one, other, same):
    assert (key_of(f"http://e.org{one}") == key_of(f"http://e.org{other}")) == same


def test_international_hosts_and_queries():
    assert resolve(BASE, "//bücher.example/ü") == "http://xn--bcher-kva.example/%C3%BC"
    assert resolve(BASE, "/ü?ü", "windows-1252") == "http://example.org/%C3%BC?%FC"


def test_sites_follow_the_public_suffix_list():
    sites = Sites(installed_suffix_list())
    lines = (conformance_set("psl") / "tests.txt").read_text().splitlines()
    cases = [line.split() for line in lines if line and not line.startswith(("//", "null"))]
    assert len(cases) == 77
    for host, expected in cases:
        assert (sites.registered_domain(host) or "null") == expected
    assert sites.site_of("10.1.2.3") == "10.1.2.3"


def test_private_addresses_are_known_in_any_wrapping():
    private = "127.0.0.1 10.0.0.1 169.254.0.9 100.64.0.1 0.0.0.0 ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:7f00:1::"
    assert all(map(is_private, private.split()))
    assert not any(map(is_private, ["93.184.216.34", "2606:2800::1"]))
