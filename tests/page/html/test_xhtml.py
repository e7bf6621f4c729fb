import pytest

from gossamer.page.html.summary import read_page, read_with_dom
from gossamer.page.html.xhtml import as_html

ROOT = '<html xmlns="http://www.w3.org/1999/xhtml" xmlns:h="http://www.w3.org/1999/xhtml">'


def read(body, charset=None, mime="application/xhtml+xml"):
    html = as_html(body, charset, mime)
    page, dom = read_page(*html), read_with_dom(*html)
    assert (list(page.links), page.text) == (list(dom.links), dom.text)
    return list(page.links), page.text.decode()


@pytest.mark.parametrize(
    "markup",
    [
        *(f"<{tag}/>" for tag in ("title", "textarea", "iframe", "style", "select", "h:script")),
        '<script src="a>b.js" />',
        '<script><![CDATA[ write("</script><a href=no>no<!--<script>") ]]></script>',
        "<h:style>p {}</h:style><br></br>",
        "<?tool a > b ?><!-- <title> -->",
        "<script>if (a<b && c) {}</script><p><b></p></i><img src=x><title/>",  # not well-formed
    ],
)
def test_what_follows_xml_markup_is_still_read(markup):
    assert read(f'{ROOT}{markup}<h:a href="/ok">word</h:a></html>'.encode()) == (["/ok"], "word")


def test_cdata_is_text_and_an_iframes_content_is_markup():
    body = f'{ROOT}<![CDATA[<a href="no"> &amp;]]><iframe><a href="/ok">hidden</a></iframe>'
    assert read(body.encode()) == (["/ok"], '<a href="no"> &amp;')


@pytest.mark.parametrize(
    ("declared", "real", "charset"),
    [
        ("koi8-r", "koi8-r", None),
        ("utf-8", "koi8-r", "koi8-r"),
        ("utf-16", "utf-8", None),
        ("utf-16", "utf-8", "utf-16"),
        ("utf-8", "utf-16", "utf-8"),
        ("utf-16", "utf-16-be", None),
    ],
)
def test_the_encoding_is_the_real_one(declared, real, charset):
    body = f'<?xml version="1.0" encoding="{declared}"?>{ROOT}<title/><a href="/я">да</a>'
    assert read(body.encode(real), charset) == (["/я"], "да")


def test_an_svg_file_has_links():
    body = b"""<!DOCTYPE svg [<!ENTITY maps "/maps"> <!ENTITY twice "&maps;&maps;">]>
    <s:svg xmlns:s="http://www.w3.org/2000/svg" xmlns:l="http://www.w3.org/1999/xlink">
    <s:title/><s:image l:href="no.png"/><s:a l:href="&maps;/north"><s:text>North</s:text></s:a>
    <s:a href="/south"/></s:svg>"""
    assert read(body, mime="image/svg+xml") == (["/maps/north", "/south"], "North")
