"""Reduces a DOM to what a reader can see, or can open with a click."""

import re

from turbohtml import Element

from gossamer.extract.content.measures import ANY_HEADING, size

NO_TEXT = (
    "script:not([type^='math/tex']), style, template, iframe, svg, canvas, select, input, textarea,"
    " video, audio"
)
_HIDDEN = (
    "[hidden], [style*='display:none' i], [style*='display: none' i], dialog:not([open]),"
    " .sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text"
)
_OPENS = "[aria-controls], [aria-expanded], [data-target], [data-bs-target], [role=tab]"
_PANEL = "[role=tabpanel], [role=region][aria-labelledby], [hidden=until-found i]"
_LABEL_OF_PANEL = f":is({ANY_HEADING}, dt, th, summary) button, button[role=tab]"
_ASKS_FOR_SCRIPTS = re.compile(r"javascript", re.I)
_SHORT = 400


def keep_visible(body: Element) -> None:
    _open_noscripts(body)
    hidden = body.select(_HIDDEN)
    controlled = _controlled_ids(body) if any(e.attr("id") for e in hidden) else set()
    if body.select_one("button, object"):
        _keep_labels(body)
        body.remove("button, object:not(:has(p))")
    whole = size(body) if hidden else 0
    for element in hidden:
        # A page that is hidden whole is shown by its script.
        if not _is_panel(element, controlled) and size(element) < 0.8 * whole:
            element.extract()


def _controlled_ids(body: Element) -> set[str]:
    return {
        name.lstrip("#")
        for control in body.select(_OPENS)
        for attribute in ("aria-controls", "data-target", "data-bs-target", "href")
        for name in (control.attr(attribute) or "").split()
    }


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
    parent = noscript.parent
    if not noscript.select_one("img[src]") or parent is None:
        return False
    if placeholder := parent.select_one(":scope > img:has(+ noscript)"):
        placeholder.extract()
    return True


def _keep_labels(body: Element) -> None:
    """A button that opens a panel holds the panel's heading, such as a question."""
    for button in body.select(_LABEL_OF_PANEL):
        button.tag = "div" if button.attr("role") == "tab" else "span"
    for button in body.select("button[aria-expanded]:not([aria-haspopup])"):
        if button.text.rstrip().endswith(("?", "？", "؟")) or len(button.text.split()) > 3:
            button.tag = "div"


def _is_panel(element: Element, controlled: set[str]) -> bool:
    if element.matches(_PANEL):
        return True
    if element.tag == "dialog" or (
        element.select_one("p, pre, td") is None and element.select("a")
    ):
        return False
    follows_control = ":is([aria-expanded], :has(> [aria-expanded])) + *"
    return element.attr("id") in controlled or element.matches(follows_control)
