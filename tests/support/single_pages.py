"""A page made from its HTML, with no crawl."""

from gossamer.fetch.head import parse_head
from gossamer.page.extract.page import Page
from gossamer.settings import Selectors

_HEAD = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n")


def page(html, **selectors):
    return Page("http://a.test/docs/page", 0, _HEAD, html.encode(), None, Selectors(**selectors))


def prose(subject, count=1):
    sentence = f"The {subject} was the subject of a long debate, which lasted well into the night."
    return "".join(f"<p>{sentence} That was part {n} of it.</p>" for n in range(count))
