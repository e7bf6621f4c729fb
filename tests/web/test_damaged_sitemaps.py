import pytest

from gossamer.web.sitemaps import read_sitemap

SITE = "http://e.org"
LAST = f"<url><loc>{SITE}/last?a=1&amp;b=2</loc></url>"


def paths(body):
    sitemap = read_sitemap(body.encode() if isinstance(body, str) else body, f"{SITE}/map.xml")
    return [entry.url.removeprefix(SITE) for entry in sitemap.entries]


@pytest.mark.parametrize(
    ("entry", "path"),
    [
        ("<loc>/a</loc><title>a&nbsp;b</title></url>", "/a"),
        ("<loc>&nbsp;/caf&eacute;&nbsp;</loc></url>", "/caf%C3%A9"),
        ("<loc>/a?b&copy=1&#38;c&#x26;d&unknown;</loc></url>", "/a?b&copy=1&c&d&unknown;"),
        ("<loc>/a<!-- <loc>/no</loc> --><![CDATA[?b&lt;]]></loc></url>", "/a?b&lt;"),
        ("<title>1 < 2 \x0b&#0;<br></title><loc>/a</loc></url>", "/a"),
        ("<i:image><i:loc>/no.png</i:loc></i:image><LOC>/a</LOC></url>", "/a"),
        ("<loc>/a</loc><title><![CDATA[never closed</title></url>", "/a"),
        ("<loc>/a</lo>", "/a"),
        ("<loc>/a</loc></url></urlset><?xml version='1.0'?><urlset>", "/a"),
    ],
)
def test_damage_in_one_entry_changes_no_url(entry, path):
    body = f"<urlset><url>{entry}{LAST}<url><loc>{SITE}/cut-of"
    assert paths(body) == [path, "/last?a=1&b=2"]


@pytest.mark.parametrize(
    ("before", "declared", "real"),
    [
        (b"", "utf-16", "utf-8"),
        (b"\xff\xfe", "utf-16", "utf-8"),
        *((b"", "utf-8", real) for real in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        (b"\r\n", "utf-16", "utf-16"),
        (b"", "utf-8", "cp1252"),
        (b"", "iso-8859-1", "utf-8"),
        (b"", "macintosh", "mac-roman"),
        (b"", "no-such-encoding", "cp1252"),
        (b"\xef\xbb\xbf\n", "utf-8", "utf-8-sig"),
        (b"<br />\n<b>Warning</b>: no index in <b>map.php</b><br>", "utf-8", "utf-8"),
        (b"<!--" + b"licence " * 2000 + b"-->", "utf-8", "utf-8"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_the_real_encoding_counts(before, declared, real):
    xml = f'<?xml version="1.0" encoding="{declared}"?><urlset><url><loc>/é</loc></url></urlset>'
    assert paths(before + xml.encode(real)) == ["/%C3%A9"]


def test_a_title_that_is_cut_within_a_character_spoils_no_address():
    body = "<urlset><url><loc>/é</loc><title>café".encode()[:-1] + b"</title></url></urlset>"
    assert paths(body) == ["/%C3%A9"]


def test_a_text_sitemap_may_be_utf16_with_old_line_ends():
    assert paths(f"{SITE}/é\r{SITE}/b".encode("utf-16-le")) == ["/%C3%A9", "/b"]


def test_translations_are_listed_once():
    others = "".join(
        f'<xhtml:link rel="alternate" hreflang="{name}" href="/{name}?a&amp;b"/>'
        for name in ("en", "de")
    )
    phone = '<xhtml:link rel="alternate" media="handheld" href="/m"/>'
    body = f"<urlset><url>{others}{phone}<loc>/en?a&amp;b</loc></url></urlset>"
    assert paths(body) == ["/en?a&b", "/de?a&b"]


def test_a_feed_names_its_other_pages():
    atom = """<feed xml:base="/blog/"><link rel="self" href="feed"/><link rel="next" href="?p=2"/>
    <entry><source><link href="/no"/></source><link rel="edit" href="/no"/><link href="one"/></entry>
    </feed>"""
    rss = """<rss><channel><link>/</link><atom:link rel="prev-archive" href="/blog/?p=2"/>
    <item><atom:link rel="next" href="/no"/><link>/blog/one</link></item></channel></rss>"""
    for body in (atom, rss):
        assert paths(body) == ["/blog/one"]
        assert read_sitemap(body.encode(), f"{SITE}/f").other_pages == (f"{SITE}/blog/?p=2",)


@pytest.mark.parametrize(
    "body",
    [
        b"<svg><metadata><rdf:RDF ><channel/></rdf:RDF></metadata></svg>",
        b"<rdf:RDF ><foaf:Person/></rdf:RDF>",
        b"<farm><feed ><entry/></feed></farm>",
        b"<feed ><product/></feed>",
        b"<html><body><urlset >",
    ],
)
def test_other_xml_is_no_sitemap(body):
    assert read_sitemap(body, SITE) is None
