"""Routes: the fragments, such as `#/news` and `#!news`, by which a script chooses what to draw."""

import re
from urllib.parse import quote

from gossamer.web.urls.resolve import resolve

_ROUTE = re.compile(r"#((?:/|!)[/!]*+[^#]+)")
_UNESCAPED = "!$%&'()*+,/:;=?@[\\]^{|}"


def route_of(href: str) -> str:
    """The route with its "#", or "" for any other fragment. `#/` alone is the page itself."""
    match = _ROUTE.match(href.rstrip(), max(href.find("#"), 0))
    return f"#{quote(match[1], _UNESCAPED, errors='replace')}" if match else ""


def resolve_with_route(base: str, href: str) -> str | None:
    url = resolve(base.partition("#")[0], href)
    return url and url + route_of(href)
