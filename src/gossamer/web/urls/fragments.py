"""Which fragments name an element, and how a browser finds that element."""

from collections.abc import Container
from urllib.parse import quote, unquote

_AS_IN_A_URL = "!#$%&'()*+,/:;=?@[\\]^{|}~"


def element_named_by(href: str) -> str:
    """The fragment of a link, or "" if it needs no element: the top, a text or a script's route."""
    fragment = href.strip().partition("#")[2].partition(":~:")[0]
    is_top = unquote(fragment).lower() == "top"
    return "" if is_top or fragment.startswith(("/", "!")) else fragment


def has_element(ids: Container[str], fragment: str) -> bool:
    return quote(fragment, _AS_IN_A_URL, errors="replace") in ids or unquote(fragment) in ids
