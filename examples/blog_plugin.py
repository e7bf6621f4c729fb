"""A focused crawl of a blog or forum: posts first, no tag pages, and the posts as a table.

gossamer crawl https://blog.example.org/ --plugin examples/blog_plugin.py
gossamer sql "select * from posts"
"""

import re


def accept_url(url):
    return not re.search(r"/(tag|login|search)\b|[?&]replytocom=", url)


def score_link(link):
    return 100 if re.search(r"/(posts?|threads?|20\d\d)/", link.url) else 1


def change_request(request):
    request.headers["Accept-Language"] = "en"


def find_links(page):
    """An API that answers with {"posts": [{"url": ...}], "next": ...}."""
    if page.mime == "application/json":
        listing = page.json()
        yield from (post["url"] for post in listing["posts"])
        yield listing.get("next")


def extract_posts(page):
    if titles := page.css("article h1"):
        yield {
            "title": titles[0],
            "author": next(iter(page.css("[rel=author]")), None),
            "published": next(iter(page.xpath("//article//time/@datetime")), None),
        }
