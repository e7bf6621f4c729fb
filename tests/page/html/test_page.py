import codecs
import gzip
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.outside import MANUALS, conformance_set, manual

from gossamer.page.html import fingerprint
from gossamer.page.html.summary import (
    PLAIN,
    Options,
    read_page,
    read_refresh,
    read_with_dom,
    read_with_scanner,
)

compiled = pytest.mark.usefixtures("compiled_modules")
TAGS = "a p b div table tr td caption select option svg text title script style textarea iframe head body form noscript"
TAGS += " template math mi foreignObject desc g object tbody th col xmp br"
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
        "<link rel='x Canonical' href=/d>",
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
        "\0",
        "<![CDATA[<c]]>",
        "<a xlink:href=s>",
        "<a href=t>",
        "<meta charset=koi8-r>",
    ),
]
DETAILED = Options(with_details=True, with_labels=True)
DETAIL_PIECES = [
    "<img src=a.png alt=' An  icon '>",
    "<IMAGE src=b.png>",
    "<i title=Delete>",
    "</i>",
    "<a href=x title=Edit>",
    "<area href=m alt=Map>",
    "<b style='background: url(c.png)'>",
    "<td background=d.png>",
    "<body onload=start()>",
    "<p data-full=e.jpg>",
    "<link rel=canonical href=/c>",
    "<script src=f.js>",
    "<style>a { b: url(g.png) }\r\n</style>",
    "<form action=/out>",
    "<input type=password>",
    "<use xlink:href=h.svg />",
    "<iframe srcdoc='<base href=i/><img src=j.png>'>",
]


def essentials(page):
    """The tree builder may move an element or a block, so the order of these does not count."""
    details = page.known_details and (
        sorted(page.details.elements, key=repr),
        sorted(page.details.blocks),
        sorted(page.details.framed_assets),
    )
    rest = msgspec.structs.replace(page, fell_back=False, known_details=None)
    return list(page.links), rest, details


def scanned(body, charset="utf-8", options=PLAIN):
    """The page as the scanner reads it, which must be as the DOM does."""
    page = read_with_scanner(body, charset, options)
    expected = read_with_dom(body, charset, options)
    assert page and essentials(page) == essentials(expected), body[:300]
    return page


def test_encodings_are_detected_as_browsers_do():
    checked = 0
    for path in conformance_set("encoding").glob("*.dat"):
        for data, label in re.findall(rb"#data\n(.*?)\n#encoding\n(\S+)", path.read_bytes(), re.S):
            assert codecs.lookup(read_with_dom(data, None).encoding) == codecs.lookup(
                label.decode()
            ), data
            assert read_page(data, None).encoding == read_with_dom(data, None).encoding, data
            checked += 1
    assert checked == 82


@compiled
@pytest.mark.parametrize("name", MANUALS)
def test_scanner_and_dom_agree_on_every_page_of_a_manual(name):
    for path in manual(name).rglob("*.html"):
        scanned(path.read_bytes(), None)


@compiled
def test_scanner_and_dom_agree_on_every_news_article():
    bodies = [
        gzip.decompress(path.read_bytes()) for path in conformance_set("articles").glob("*.gz")
    ]
    assert len(bodies) > 100
    for body in bodies:
        assert scanned(body, None) == read_with_scanner(body, "utf-8")
        scanned(body, None, DETAILED)


@compiled
def test_the_scanner_reads_markup_that_hides_or_moves_text():
    for html, text, links in [
        ("a<template></template><template>b<tr><td><a href=x>c</a></template>d", "a d", {"x": "c"}),
        ("<math><mi>x</mi><annotation-xml encoding=text/html><p>y</p></annotation-xml></math>", "x y", {}),
        ("<svg><desc>a</desc><style><![CDATA[<b>]]></style><a xlink:href=x>b</a></svg>", "a b", {"x": "b"}),
        ("<svg><foreignObject><p><a href=x>a</a></p></foreignObject><title/></svg>b", "a b", {"x": "a"}),
        ("<svg><g><p>a<style><b>b</style>", "a", {}),
        ("<div><svg><path></div><p>a<script>b</script>", "a", {}),
        ("<select><div><option>a<a href=x>b</a></div></select>", "a b", {"x": "b"}),
        ("<table>a<tr><td>b</td><a href=x>c</a></table>d", "a c b d", {"x": "c"}),
        ("<script><!-- w('<script></script>') --></script>a", "a", {}),
        ("a\0b<title>c\0</title><a href='\0'>", "ab c\ufffd", {"\ufffd": ""}),
        ('<p id="a"<b>a<script>cut off', "a", {}),
        ("<a href=x>a<b>b</b><script>c</script><template>d</template></a>e", "a b e", {"x": "a b"}),
        ("<p><a href=x>a<div>b</div></a>c", "a b c", {"x": "a b"}),
        ("<table><td><a href=x>a<td>b</table>", "a b", {"x": "a"}),
    ]:  # fmt: skip
        page = scanned(html.encode())
        assert page.text.decode() == text
        assert {href: anchor.decode() for href, anchor in page.links.items()} == links


def test_pages_that_need_the_tree_fall_back():
    for html, links in [
        (b"<frameset><frame src=x>", {"x": b""}),
        (b"<table><a href=x><tbody>a", {"x": b"a"}),
        (b"<table><a href=x><td></td><select><a>a", {"x": b"a"}),
        (b"<a href=x><math><annotation-xml></a>a", {"x": b"a"}),
        (b"<table>a<td>b<tr><a href=x>c", {"x": b"c"}),
        (b"<a href=x>a<table><td>b</table></a>c", {"x": b"a b"}),
    ]:
        page = read_page(html, None)
        assert page.fell_back and page.links == links, html


@compiled
def test_the_scanner_reads_legacy_encodings_however_they_are_named():
    for word, encoding in [
        ("Это русский текст", "windows-1251"),
        ("日本語の表示です", "shift_jis"),
    ]:
        html, late = f"<a href='?{word}'>{word}</a>", f"<!--{' ' * 1024}-->"
        for start, charset in [
            ("<meta charset=utf-8>", encoding),
            (f"<meta charset={encoding}>", "unknown"),
            (f"{late}<meta http-equiv=Content-Type content='text/html; charset={encoding}'>", None),
            (f"<p>{word * 20}", None),
        ]:
            page = scanned((start + html).encode(encoding), charset)
            assert (page.links, page.encoding) == ({f"?{word}": word.encode()}, encoding)
    assert scanned("\ufeffé".encode(), "latin1").text.decode() == "é"
    assert read_page("\ufeffé".encode("utf-16-le"), None).fell_back


@compiled
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
@settings(max_examples=1500)
def test_scanner_and_dom_agree_on_generated_pages(html):
    if page := read_with_scanner(html.encode(), None):
        assert essentials(page) == essentials(read_with_dom(html.encode(), None))


@compiled
@given(st.lists(st.sampled_from(PIECES + DETAIL_PIECES * 3), max_size=20).map("".join))
@settings(max_examples=1000)
def test_scanner_and_dom_agree_on_the_details_of_generated_pages(html):
    if page := read_with_scanner(html.encode(), None, DETAILED):
        assert essentials(page) == essentials(read_with_dom(html.encode(), None, DETAILED))


@pytest.mark.parametrize("read", [read_page, read_with_dom])
def test_the_summary_has_all_that_a_page_is_judged_by(read):
    body = b"""<!-- <title>Old</title><link rel=canonical href=/old><script src=old.js></script> -->
    <title>Tom &amp;  Jerry</title><link title="a>b" href="/c?a&amp;b" rel="Canonical">
    <link rel=stylesheet href=s.css><meta property=og:image content=/share>
    <script>show("big.jpg", "<form action=/no>")</script><svg><title>Tip</title></svg>
    <a href=/1><img src=i.png alt=Delete></a><a href=/2></a><a href=/2#x>Two</a>
    <p style="background: url(b.png)">One <b>bold</b> word<template>hidden</template>
    <form action="/out?a=1&amp;b"><input type=PASSWORD></form>"""
    page = read(body, None, DETAILED)
    details = page.details
    assert page.links == {"/1": b"Delete", "/2": b"Two"}
    assert (details.title, page.canonical) == ("Tom & Jerry", "/c?a&b")
    assert details.assets == ["s.css", "i.png", "b.png"]
    assert details.pictures == {"/share", "big.jpg", "i.png", "b.png"}
    assert details.blocks == [b"Tom & Jerry", b"Tip", b"Two", b"One", b"bold", b"word"]
    assert (details.form_actions, details.asks_for_password) == (["/out?a=1&b"], True)
    assert details.scripts.is_shell

    plain = read(body, None)
    assert plain.known_details is None and plain.links["/1"] == b""
    assert plain.details == details


@compiled
@given(
    st.lists(
        st.sampled_from(
            [
                *"  1:am-MPxF(.時é",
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
    assert fingerprint.stable(text) == fingerprint.stable_text(text)


def test_the_fingerprint_sees_through_a_clock_or_a_token_but_not_a_price():
    def of(html):
        return fingerprint.fingerprint(read_page(html.encode(), None).text)

    assert of("<p>At 9:15 AM 0a1b2c3d4e5f6a7b8c<script>1</script>") == of(
        "<p>At 13:02 ffff2c3d4e5f6a7b8c"
    )
    assert of("<p>Only $10.50") != of("<p>Only $10.51")
    assert of("<p>営業は9:00から、入場は100円") == of("<p>営業は10:30から、入場は100円")
    assert of("<p>営業は9:00から、入場は100円") != of("<p>営業は9:00から、入場は850円")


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
def test_the_scanner_replaces_invalid_utf8(tail):
    word = b"a" * 14 + tail
    repaired = word.decode(errors="replace")
    assert scanned(b"<a href='%b'>%b" % (word, word)).links == {repaired: repaired.encode()}


@pytest.mark.parametrize("tag", [b"title", b"script", b"template"])
def test_a_nul_does_not_end_the_name_of_a_tag(tag):
    assert read_page(b'<%b\0a="b"><p>words' % tag, "utf-8").text == b"words"
