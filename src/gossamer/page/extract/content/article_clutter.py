"""Removes from an article's body what is not its text: captions, share buttons, links to others."""

import re

from turbohtml import Element

from gossamer.page.extract.content import names
from gossamer.page.extract.content.article import Body, Weights
from gossamer.page.extract.content.measures import (
    ANY_HEADING,
    HEADINGS,
    LINKED_HEADING,
    link_share,
    linked_size,
    path_to,
    size,
)
from gossamer.page.extract.content.panels import PANELS

_NOT_THE_TEXT = (
    "figcaption, form, time:not(p *, li *, td *, dd *), [itemprop~=author]:not(p *),"
    f" label:not(li *, form *), article:has({LINKED_HEADING}), article:not(:has(p)),"
    " [itemprop^=date]:not(p *), [aria-hidden=true]:not(p *), header:has(h1, time),"
    " figure:not(:has(pre, table, blockquote, math, li))"
)
_QUOTED = "pre, code, table, blockquote"
_LINES = f"p, div, center, {ANY_HEADING}"
_LABEL = re.compile(
    r"\W*(?:ad|advert|advertisements?|sponsored(?: content)?|anzeige|werbung|publicidade?|publicité"
    r"|pubblicità|реклама|広告|广告|\d* ?comments?|share(?: this.*)?|loading|related(?: \w+)?"
    r"|(?:story|article) continues.*|continue reading.*|scroll (?:down|to) .*)\W*",
    re.I,
)
_POINTS_ELSEWHERE = re.compile(
    r"\W*(?:related|read|see|watch|also|more|don.t miss|recommended)\b[\w ]{0,20}[:|>»]", re.I
)
_APPEAL = re.compile(
    r"\b(?:follow (?:\S+ ){1,4}on|follow (?:us|him|her|them|@)|subscribe|sign up|newsletters?"
    r"|share (?:it|this)|(?:be reached|reach \w+(?: \w+)?|contact \w+(?: \w+)?|e-?mail \w+(?: \w+)?) at"
    r"|all rights reserved)\b|©",
    re.I,
)
_SENTENCE = 100
_LONGEST_APPEAL = 250


def remove_clutter(body: Body, weights: Weights) -> None:
    root = body.element
    spared = {above for container in body.containers for above in path_to(container)}
    _remove_named(root, spared)
    _remove_link_blocks(root, spared, weights)
    for line in root.select(f":is({_LINES}):not(:has({_LINES}, img))"):
        if len(text := line.text.strip()) < 40 and _LABEL.fullmatch(text):
            line.extract()
    _remove_ending(root, spared)


def _remove_named(root: Element, spared: set[Element]) -> None:
    # Where the paragraphs themselves are in "widgets", that word says nothing.
    layout = {
        word for above in spared if root in path_to(above) for word in names.clutter_words(above)
    }
    named = [element for element in root.select("[class], [id]") if _is_clutter(element, layout)]
    whole = size(root)
    for element in (*root.select(_NOT_THE_TEXT), *named):
        if element not in spared and size(element) < whole / 2 and not _can_be_opened(element):
            _remove_but_picture(element)


def _can_be_opened(element: Element) -> bool:
    """Whether it is a panel, or an unnamed element such as a form or figure that holds one."""
    is_holder = not names.kinds_of(element) and element.select_one(PANELS)
    return bool(is_holder or element.matches(PANELS)) and link_share(element) < 0.5


def _is_clutter(element: Element, layout: set[str]) -> bool:
    # The id of a heading or section is made from its text.
    kinds = (names.kinds_of if element.tag in ("div", "ul") else names.kinds_of_class)(element)
    if not kinds & names.CLUTTER or element.select_one("pre, blockquote, table:has(th)"):
        return False
    if (quoted := element.closest(_QUOTED)) and quoted != element and quoted.tag != "table":
        return False
    if layout and (words := names.clutter_words(element)) and words <= layout:
        return False
    if (sentence := element.closest("p, li, td")) and sentence != element:
        # Inside a sentence, such a name is that of a few words: a date, or an author.
        return size(element) > min(_SENTENCE, size(sentence) / 2) and not element.closest("table")
    return True


def _remove_but_picture(element: Element) -> None:
    is_picture = element.tag == "figure" or "caption" in (element.attr("class") or "").lower()
    if is_picture and element.parent and (images := element.select("img")):
        element.replace_with(Element("p", None, images))
    else:
        element.extract()


def _remove_link_blocks(root: Element, spared: set[Element], weights: Weights) -> None:
    blocks = root.select(
        f":is(p, div, ul, ol, section, {ANY_HEADING}):has(a[href]:not([href^='#']))"
    )
    # The items of a list of things, such as gifts, have linked headings.
    is_list = sum(block.tag in HEADINGS and _is_before_text(block) for block in blocks) >= 3
    for block in blocks:
        if (
            block in spared
            or block.select_one(_QUOTED)
            or block.closest(f"pre, blockquote, {PANELS}")
        ):
            continue
        if block.closest("td") not in (None, *spared) or (is_list and block.tag in HEADINGS):
            continue
        own, linked = size(block), linked_size(block)
        is_pointer = block.tag != "div" and 3 * linked > own and _POINTS_ELSEWHERE.match(block.text)
        is_links = linked >= weights.link_share * own > 0 and (
            block.tag != "p" or own - linked < _SENTENCE / 2
        )
        if is_pointer or is_links:
            label = block.previous_sibling
            while label is not None and not isinstance(label, Element) and not label.text.strip():
                label = label.previous_sibling
            block.extract()
            if isinstance(label, Element) and block.tag != "p" and _is_label(label):
                label.extract()


def _is_before_text(heading: Element) -> bool:
    following = next((node for node in heading.next_siblings if size(node)), None)
    return isinstance(following, Element) and following.tag == "p" and size(following) > _SENTENCE


def _is_label(element: Element) -> bool:
    """A few words that introduce a list of links."""
    is_short = 0 < size(element) < 30 and not element.select_one("img")
    return is_short and element.matches(f"{ANY_HEADING}, p:has(> :is(b, strong))")


def _remove_ending(root: Element, spared: set[Element]) -> None:
    """After the text come appeals to subscribe or follow, and headings of what has been removed."""
    lines = root.select(f":is({_LINES}, li, pre, table):not(:has({_LINES}, li))")
    for line in reversed(lines[len(lines) // 2 + 1 :]):
        if not (own := size(line)):
            continue
        if line in spared or line.closest("blockquote") or _has_text_after(line, root):
            return
        if not (line.tag in HEADINGS or (own < _LONGEST_APPEAL and _APPEAL.search(line.text))):
            return
        line.extract()


def _has_text_after(element: Element, root: Element) -> bool:
    path = path_to(element)
    return any(
        size(node) > 20 for above in path[: path.index(root)] for node in above.next_siblings
    )
