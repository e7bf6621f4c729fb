from support.server import reply, text, urlset

XHTML = """<?xml version="1.0" encoding="{}"?>
<h:html xmlns:h="http://www.w3.org/1999/xhtml"><h:head><h:script src="a.js"/>
<h:title><![CDATA[Чай & <кофе>]]></h:title></h:head>
<h:body><h:textarea/><h:p>Меню <h:a href="/{}">дня</h:a></h:p></h:body></h:html>"""
HOME = """<link rel=next href=/next><link rel=alternate hreflang=de href=/de>
<link rel=canonical href=/no><link rel=stylesheet href=/no.css><embed src=/no type=video/mp4>
<a href=/next>Onward</a><embed src=/menu.pdf><object data=/shown></object>
<iframe srcdoc="<a href='/framed'>In a frame</a>"></iframe><svg><a xlink:href="/drawn"/></svg>"""


def test_documents_are_found_however_a_site_names_them(gossamer, serve):
    xhtml = "application/xhtml+xml"
    site = serve(
        {
            "/": reply(HOME, type="text/html charset=utf-8"),
            "/robots.txt": text("Sitemap: /map.xml"),
            "/map.xml": reply(urlset("/caf&eacute;&nbsp;", "/q?a=1&amp;b=2"), type="text/xml"),
            "/next": reply(XHTML.format("koi8-r", "tea").encode("koi8-r"), type=xhtml),
            "/de": reply(XHTML.format("utf-16", "coffee").encode("utf-16"), type=xhtml),
            "*": reply("<p>A leaf"),
        }
    )
    gossamer.crawl(site.url())
    from_home = ["/de", "/drawn", "/framed", "/menu.pdf", "/next", "/shown"]
    from_map = ["/caf%C3%A9", "/q?a=1&b=2"]
    assert sorted(site.paths) == sorted(["/", "/map.xml", "/tea", "/coffee", *from_home, *from_map])
    links = gossamer.sql("select source, target, anchor from links order by target")
    assert [target for source, target, _ in links if source == site.url()] == [
        site.url(path) for path in from_home
    ]
    assert (site.url("/next"), site.url("/tea"), "дня") in links
    pages = gossamer.sql("select title, text from pages where mime like '%xhtml%'")
    assert pages == [("Чай & <кофе>", "Меню дня")] * 2
