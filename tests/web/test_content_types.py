import pytest

from gossamer.web.media import parse_content_type, sniff


@pytest.mark.parametrize(
    "value",
    [
        "text/html charset=koi8-r",
        "text/html, charset=koi8-r",
        "text/html:charset=koi8-r",
        "text/htmlcharset=koi8-r",
        "text/html;;\tCharset = 'koi8-r';",
        "text/html; charset: koi8-r",
        r"text/html; charset=\"koi8-r\"",
        '"text/html; charset=koi8-r"',
        "Content-Type: TEXT / HTML; charset=koi8-r",
        "charset=koi8-r; text/html",
        "text/plain, text/html; charset=koi8-r, */*",
        'text/html; name="a, image/png; charset=no"; charset="koi8-r"',
        "application/html; charset=koi8-r",
    ],
)
def test_a_content_type_is_read_in_each_spelling(value):
    assert parse_content_type(value) == ("text/html", "koi8-r")


def test_what_names_no_type_is_left_to_the_content():
    for value in ("html", "; charset=utf-8", "text/", "*/*", "\x1b[0m/x"):
        assert sniff(parse_content_type(value)[0], b"<p>Hello") == "text/html", value


def test_xml_is_a_page_only_if_its_root_is_one():
    xhtml = 'xmlns:h="http://www.w3.org/1999/xhtml"'
    assert sniff("text/xml", f"<!-- <a> --><h:html {xhtml}>".encode()) == "application/xhtml+xml"
    assert sniff("text/xml", b'<svg xmlns="http://www.w3.org/2000/svg">') == "image/svg+xml"
    assert sniff("text/xml", f"<feed {xhtml}><h:html>".encode()) == "text/xml"
