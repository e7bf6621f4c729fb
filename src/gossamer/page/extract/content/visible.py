"""Reduces a DOM to what a reader can see, or can open with a click."""

import re

from turbohtml import Element

from gossamer.page.extract.content import panels
from gossamer.page.extract.content.measures import size

NO_TEXT = (
    "script:not([type^='math/tex']), style, template, iframe, svg, canvas, datalist, input, textarea,"
    " video, audio, rt, rp"
)
_HIDDEN = (
    "[hidden], [style*='display:none' i], [style*='display: none' i], dialog:not([open]),"
    " .sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text"
)
_ASKS_FOR_SCRIPTS = re.compile(r"javascript", re.I)
_SHORT = 400


def keep_visible(body: Element) -> None:
    _open_noscripts(body)
    panels.list_options(body)
    opened = panels.open_panels(body)
    hidden = [
        e for e in body.select(_HIDDEN) if e not in opened and not panels.is_unmarked_panel(e)
    ]
    if body.select_one("button, object"):
        panels.keep_labels(body)
        body.remove("button, object:not(:has(p))")
    whole = size(body) if hidden else 0
    for element in hidden:
        # A page that is hidden whole is shown by its script.
        if size(element) < 0.8 * whole:
            element.extract()


def _open_noscripts(body: Element) -> None:
    """Keeps the images in a noscript, and its text if the page has little else."""
    if not (elements := body.select("noscript")):
        return
    sizes = [size(element) for element in elements]
    outside = size(body) - sum(sizes) if any(sizes) else 0
    for element, own in zip(elements, sizes, strict=True):
        if own:
            is_notice = own < _SHORT and _ASKS_FOR_SCRIPTS.search(element.text)
            is_wanted = not is_notice and (own >= _SHORT or own > outside or _has_title(element))
        else:
            is_wanted = _replaces_lazy_image(element)
        if is_wanted:
            element.tag = "div" if own else "span"
        else:
            element.extract()


def _has_title(element: Element) -> bool:
    return element.select_one("article, main, h1") is not None


def _replaces_lazy_image(noscript: Element) -> bool:
    if not noscript.select_one("img[src]"):
        return False
    before = next((node for node in noscript.previous_siblings if isinstance(node, Element)), None)
    if before and before.tag == "img":
        before.extract()
    return True
