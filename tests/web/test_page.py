import codecs
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.outside import MANUALS, conformance_set, manual

from gossamer.web.html import fingerprint
from gossamer.web.html.parse import (
    SCANNER_COMPILED,
    read_page,
    read_refresh,
    read_with_dom,
    read_with_scanner,
)

compiled = pytest.mark.skipif(not SCANNER_COMPILED, reason="built without a compiler")
TAGS = "a p b div table tr td caption select option svg text title script style textarea iframe head body form noscript"
PIECES = [
    *(f"<{slash}{tag}>" for tag in TAGS.split() for slash in ("", "/")),
    *(
        "<a href=x>",
        "<a href=x#y>",
        "<a href=x&#65;>",
        "<a href=x&#66;>",
        "<A HREF='y#z' rel=nofollow>",
        '<a href="?a&amp;b&copy=1">',
        "<area href=m>",
    ),
    *(
        "<base href=/b/>",
        "<meta name=robots content=none>",
        "<iframe src=f>",
        "<!--",
        "-->",
        "<!x>",
    ),
    *(
        "word",
        " ",
        "\n",
        "é",
        "&amp;",
        "&#x41;",
        "&nbsp",
        "<",
        ">",
        "</",
        '"',
        "12:30",
        "<p a=",
        "'",
        "<p a= ",
        '=">"',
        "sixteen bytes of words  and more ",
        "<PLAINTEXT>",
        "/>",
        "<a ",
        "=",
    ),
]


def essentials(page):
    return set(page.links), page.nofollow_hrefs, page.base, sorted(page.metas), page.text


def test_encodings_are_detected_as_browsers_do():
    checked = 0
    for path in conformance_set("encoding").glob("*.dat"):
        for data, label in re.findall(rb"#data\n(.*?)\n#encoding\n(\S+)", path.read_bytes(), re.S):
            assert codecs.lookup(read_with_dom(data, None).encoding) == codecs.lookup(
                label.decode()
            ), data
            checked += 1
    assert checked == 82


@compiled
@pytest.mark.parametrize("name", MANUALS)
def test_scanner_and_dom_agree_on_every_page_of_a_manual(name):
    bodies = [path.read_bytes() for path in manual(name).rglob("*.html")]
    scanned = [(body, page) for body in bodies if (page := read_with_scanner(body, None))]
    assert len(scanned) > 0.95 * len(bodies)
    for body, page in scanned:
        assert essentials(page) == essentials(read_with_dom(body, None))


@compiled
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
@settings(max_examples=1500)
def test_scanner_and_dom_agree_on_generated_pages(html):
    if page := read_with_scanner(html.encode(), "utf-8"):
        assert essentials(page) == essentials(read_with_dom(html.encode(), "utf-8"))


@compiled
@given(
    st.lists(
        st.sampled_from(
            [
                *"  1:am-MPxF(.",
                "59",
                "deadbeef",
                "1700000000",
                "AbCdEfGh",
                "0000-",
                "000",
                " some prose am here ",
            ]
        ),
        max_size=16,
    )
)
@settings(max_examples=1500)
def test_both_forms_of_the_fingerprint_agree(pieces):
    text = fingerprint.words_of("".join(pieces).encode())
    assert fingerprint.stable(text) == fingerprint.stable_text(text, fingerprint.is_volatile)


def test_a_clock_or_a_token_is_no_change_but_a_price_is():
    def of(html):
        return fingerprint.fingerprint(read_page(html.encode(), None).text)

    assert of("<p>At 9:15 AM 0a1b2c3d4e5f6a7b8c<script>1</script>") == of(
        "<p>At 13:02 ffff2c3d4e5f6a7b8c"
    )
    assert of("<p>Only $10.50") != of("<p>Only $10.51")


@pytest.mark.parametrize("value", ["0; url=/x", "0;URL='/x'", ' 0.5 , Url = "/x"', "0 /x"])
def test_refresh_in_its_spellings(value):
    assert read_refresh(value) == ("/x", 0)


@compiled
@given(
    st.lists(
        st.sampled_from(
            [0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC1, 0xC2, 0xE0, 0xED, 0xF0, 0xF4, 0xF5]
        ),
        max_size=5,
    ).map(bytes)
)
@settings(max_examples=1000)
def test_the_scanner_takes_just_what_is_utf8(tail):
    body = b"a" * 14 + tail
    assert (read_with_scanner(body, "utf-8") is not None) == (
        "\ufffd" not in body.decode(errors="replace")
    )
