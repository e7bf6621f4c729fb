"""Reduces a DOM to what a reader can see, or can open with a click."""

import re

from turbohtml import Element, Text

from gossamer.extract.content.measures import ANY_HEADING, size

NO_TEXT = (
    "script:not([type^='math/tex']), style, template, iframe, svg, canvas, select, input, textarea,"
    " video, audio, rt, rp"
)
_HIDDEN = (
    "[hidden], [style*='display:none' i], [style*='display: none' i], dialog:not([open]),"
    " .sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text"
)
_OPENS = "[aria-controls], [aria-expanded], [data-target], [data-bs-target], [role=tab], [class*=tab i] li > a[href^='#']"
_PANEL = "[role=tabpanel], [role=region][aria-labelledby], [hidden=until-found i]"
_LABEL_OF_PANEL = (
    f":is({ANY_HEADING}, dt, th, summary) button, button[role=tab], button[class*=accordion i],"
    " :is([class*=accordion i], [class*=faq i], [class*=head i]) > button[aria-expanded]:not([aria-haspopup], header *)"
)
_AFTER_LABEL = ":is([aria-expanded], :has(> [aria-expanded])) + *"
# Older scripts mark nothing, and show the element that follows what was clicked.
_AFTER_PLAIN_LABEL = ":is(h2, h3, h4, h5, h6, dt, button, [onclick], [class*=question i], [class*=spoiler i], [class*=toggle i]) + :is(div, dd, p, pre, section):not(:has(form))"
_ASKS_FOR_SCRIPTS = re.compile(r"javascript", re.I)
_MESSAGE, _SHORT = 30, 400


def keep_visible(body: Element) -> None:
    _open_noscripts(body)
    hidden = body.select(_HIDDEN)
    controlled = _controlled_ids(body) if any(e.attr("id") for e in hidden) else set()
    hidden = [element for element in hidden if not _is_panel(element, controlled)]
    if body.select_one("button, object"):
        _keep_labels(body)
        body.remove("button, object:not(:has(p))")
    whole = size(body) if hidden else 0
    for element in hidden:
        # A page that is hidden whole is shown by its script.
        if size(element) < 0.8 * whole:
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
    for button in body.select("button:not([aria-haspopup])"):
        text = button.text.rstrip()
        if _is_in_sentence(button):
            button.tag = "span"
        elif text.endswith(("?", "？", "؟")) or (
            button.attr("aria-expanded") and len(text.split()) > 3
        ):
            button.tag = "div"


def _is_in_sentence(element: Element) -> bool:
    sides = (element.previous_sibling, element.next_sibling)
    return all(isinstance(node, Text) and node.data.strip() for node in sides)


def _is_panel(element: Element, controlled: set[str]) -> bool:
    if element.matches(_PANEL):
        return True
    # A streamed page sends its slow parts last and hidden, and a script moves them into place.
    if element.matches("body > div[hidden][id]:not([class], [role], :has(form))"):
        return element.select_one("h1, p") is not None
    if element.tag == "dialog" or (
        element.select_one("p, pre, td") is None and element.select("a")
    ):
        return False
    if element.attr("id") in controlled or element.matches(_AFTER_LABEL):
        return True
    # A short one is more often a message, such as "Copied!".
    return element.matches(_AFTER_PLAIN_LABEL) and size(element) > _MESSAGE
