import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gossamer.page.html.summary import read_page, read_with_dom, read_with_scanner
from gossamer.web.relations import header_links

FOLLOWED = [
    '<link rel="next" href="/x#top">',
    "<LINK HREF=/x REL=Previous>",
    '<link rel="prefetch next" href="/x">',
    '<link rel=alternate hreflang=de href="/x">',
    '<link rel=alternate type="application/atom+xml; charset=utf-8" href="/x">',
    "<link rel=alternate media=print type=application/pdf href=/x>",
    "<link rel=sitemap type=application/gzip href=/x>",
    "<link rel=contents href=/x>",
    "<embed src=/x>",
    "<embed src=/x type=image/svg+xml>",
    '<object data="/x#page=2" type="application/pdf"></object>',
    "<object data=a.swf><embed src=/x type=text/html></object>",
    "<iframe srcdoc=\"<a href='/x'>x</a>\"></iframe>",
    '<iframe srcdoc="<iframe srcdoc=&quot;<link rel=next href=/x>&quot;></iframe>"></iframe>',
    '<iframe srcdoc="<base href=/><a href=x>"></iframe>',
    '<svg><a xlink:href="/x"><text>x</text></a></svg>',
    '<svg><a xlink:href="/old" href="/x"/></svg>',
    "<table><link rel=next href=/x><tr><td></table>",
    "<link rel=icon href=i>" * 600 + "<link rel=next href=/x>",
]
NOT_FOLLOWED = [
    *(
        f'<link rel="{rel}" href=/x>'
        for rel in ("stylesheet", "alternate stylesheet", "alternate icon", "preload", "manifest")
    ),
    *(f"<link rel={rel} href=/x>" for rel in ("canonical", "shortlink", "amphtml", "pingback")),
    "<link rel=alternate type=text/xml+oembed href=/x>",
    "<link rel=alternate type=application/json href=/x>",
    '<link rel=alternate media="only screen and (max-width: 640px)" href=/x>',
    "<link rel=search type=application/opensearchdescription+xml href=/x>",
    "<link href=/x><link rel=next><embed><object></object>",
    "<embed src=/x type=video/mp4>",
    "<embed src=film.MP4?start=3>",
    "<object data=photo.jpg></object>",
    "<object data=/x type=application/x-shockwave-flash></object>",
    '<svg><use xlink:href="/x#icon"/><image href="/x"/></svg>',
]
PIECES = [
    *(piece for piece in FOLLOWED + NOT_FOLLOWED if len(piece) < 200),
    *(
        f"<{slash}{tag}>"
        for tag in ("table", "td", "select", "svg", "a", "object", "head", "iframe", "noscript")
        for slash in ("", "/")
    ),
    *("<link ", "<embed ", "<object ", "<iframe ", "rel=next ", "REL='up nofollow' ", "href=y "),
    *("src=é ", "data=z&amp; ", "type=image/png ", "srcdoc='<a href=s rel=ugc>' ", "srcdoc "),
    *("media=print ", "hreflang ", "rel=alternate ", "<a href=/x>", ">", "/>", "word", "<!--"),
]


@pytest.mark.parametrize("read", [read_page, read_with_dom])
def test_what_leads_to_a_document_is_a_link_and_nothing_else_is(read):
    for html in FOLLOWED:
        assert list(read(html.encode(), None).links) == ["/x"], html
    for html in NOT_FOLLOWED:
        assert read(html.encode(), None).links == {}, html


@pytest.mark.parametrize("read", [read_page, read_with_dom])
def test_an_anchor_keeps_its_text_and_rel_after_a_link_element_to_the_same_page(read):
    page = read(b"<link rel=next href=b><a href=b rel=nofollow>Chapter two</a>", None)
    assert (page.links, page.nofollow_hrefs) == ({"b": b"Chapter two"}, {"b"})


def test_a_srcdoc_has_its_own_base_and_nests_only_so_deep():
    html = '<iframe srcdoc="<base href=../up/index><a href=x><a href=/y>"></iframe>'
    assert list(read_page(html.encode(), None).links) == ["../up/x", "/y"]
    html = ""
    for depth in range(50, -1, -1):
        inner = html.replace("&", "&amp;").replace('"', "&quot;")
        html = f'<a href={depth}></a><iframe srcdoc="{inner}"></iframe>'
    assert list(read_page(html.encode(), None).links) == list("012345")


@pytest.mark.usefixtures("compiled_modules")
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@settings(max_examples=1000)
def test_scanner_and_dom_agree_on_other_links(html):
    if page := read_with_scanner(html.encode(), "utf-8"):
        dom = read_with_dom(html.encode(), "utf-8")
        assert list(page.links.items()) == list(dom.links.items())
        assert (page.nofollow_hrefs, page.text) == (dom.nofollow_hrefs, dom.text)


def test_link_headers_name_documents_by_the_same_rels():
    value = (
        '</a,b;c>; title="x, </no>; rel=next"; rel="next", </style>; rel=preload; as=style\n'
        "</de>;REL=alternate;hreflang=de,</api>; rel=alternate; type=application/json\n"
        "</same>; rel=canonical; rel=next, </last#end> ; rel = 'last', </a,b;c>; rel=prev, <broken"
    )
    assert header_links(value) == ["/a,b;c", "/de", "/last"]
