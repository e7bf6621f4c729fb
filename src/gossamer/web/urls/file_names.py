"""What a URL's file name suggests, where its extension alone misleads."""

import re

from gossamer.web.urls.parts import path_of

_SITEMAP = re.compile(r"site[-_]?map[^/]*\.(?:xml|txt|gz)$", re.I)
# Wikis put a namespace before the name, and code browsers a word for the view above it.
_ABOUT_A_FILE = re.compile(
    r"(?::|%3A)[^/]*$|/(?:wiki|blob|tree|log|blame|history|commits|view|browse|details|tags?|topics?|search)/",
    re.I,
)


def is_named_as_sitemap(url: str) -> bool:
    return _SITEMAP.search(path_of(url).partition("?")[0]) is not None


def may_be_page_about_file(url: str) -> bool:
    """For a URL that ends like a media file, such as /wiki/File:Bell.ogg."""
    return _ABOUT_A_FILE.search(path_of(url).partition("?")[0]) is not None
