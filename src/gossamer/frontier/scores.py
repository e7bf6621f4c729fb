"""Which of a host's URLs comes first."""

from gossamer.frontier.records import Link, Mark
from gossamer.web.scope import Kind

# Above any page's score. An asset completes a page that we hold, and a redirect a fetch.
_ASSET, _SEED, _REDIRECT, _SITEMAP = 4e9, 3e9, 2e9, 1e9


def score_of(link: Link, breadth_first: bool) -> float:
    """With a depth limit, only breadth-first order finds each URL at its least depth."""
    if link.kind == Kind.ASSET:
        return _ASSET
    if link.marks & (Mark.SEED | Mark.REDIRECT):
        return _SEED if link.marks & Mark.SEED else _REDIRECT
    if link.kind == Kind.SITEMAP:
        return _SITEMAP
    return -link.depth if breadth_first else link.cash * link.weight
