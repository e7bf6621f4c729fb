"""A page's content as lines, each with its place. Two versions of a page are compared by these."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from turbohtml import Document, Element, Node, Text
from xxhash import xxh3_64_intdigest

from gossamer.settings import Selectors

_UNSEEN = frozenset(("script", "style", "noembed", "noframes", "title", "datalist"))
_INLINE = frozenset(
    "a abbr b bdi bdo big cite code data del dfn em font i img ins kbd mark q s samp small span"  # noqa: SIM905
    " strike strong sub sup time tt u var wbr".split()
)
_TARGETS = {
    **dict.fromkeys(("a", "area"), "href"),
    **dict.fromkeys(("img", "iframe", "frame", "embed", "video", "audio", "source"), "src"),
    "object": "data",
    "form": "action",
}
_CONTROLS = frozenset(("input", "button", "select", "option", "textarea", "progress", "meter"))
_STATES = ("disabled", "checked", "selected")
_SURROUNDINGS = (
    ":is(nav, aside, header, footer, [role=navigation], [role=complementary], [role=banner],"
    " [role=contentinfo]):not(main *, article *, [role=main] *)"
)
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.I)
_SEARCHED_FOR_WORDS = 50  # nodes, so that nested hidden elements take linear time
_NUMBERED = re.compile(r"\S*\d\S*")
_JSON_KEY = re.compile(r'"(?:[^"\\]|\\.)*+":')


class Line(NamedTuple):
    """A block's words, with the targets of its links and the state of its controls."""

    text: str
    place: int  # the same for blocks that have the same role in a template


def place_in(parent: int, name: str) -> int:
    return xxh3_64_intdigest(name.encode(errors="replace"), parent)


def html_lines(
    document: Document, selectors: Selectors, resolve: Callable[[str], str]
) -> Iterator[Line]:
    """Changes the document. With any selector, the site's menus and footers are left out too."""
    matches = document.select(", ".join(selectors.content)) if selectors.content else []
    found = set(matches)
    if selectors.drop:
        document.remove(", ".join(selectors.drop))
    roots = [e for e in matches if document in e.ancestors and found.isdisjoint(e.ancestors)]
    if any(selectors) and not roots:
        document.remove(_SURROUNDINGS)
    for root in roots or document.select("body, html > frameset"):
        yield from _lines_of(root, resolve)


def _lines_of(root: Element, resolve: Callable[[str], str]) -> Iterator[Line]:
    """A page may nest deeper than Python can recurse, so this keeps its own stack."""
    words: list[str] = []
    preformatted: set[int] = set()
    # Each entry has an element's remaining children, its block's place, and what follows its text.
    stack: list[tuple[Iterator[Node], int, str, bool]] = [(iter([root]), 0, "", True)]

    def end_line(place: int) -> Iterator[Line]:
        if text := " ".join("".join(words).split()):
            yield Line(text, place)
        words.clear()

    while stack:
        children, place, ending, is_block = stack[-1]
        node = next(children, None)
        if node is None:
            stack.pop()
            words.append(ending)
            if is_block and words:
                yield from end_line(place)
        elif isinstance(node, Text):
            *ended, rest = node.text.split("\n") if place in preformatted else [node.text]
            for text in ended:
                words.append(text)
                yield from end_line(place)
            words.append(rest)
        elif isinstance(node, Element) and (tag := node.tag) not in _UNSEEN:
            if is_block := tag not in _INLINE:
                yield from end_line(place)
                is_preformatted = tag == "pre" or place in preformatted
                place = place_in(place, _role_of(node))
                preformatted.update([place] * is_preformatted)
            ending = _attributes(node, resolve) + _state(node)
            stack.append((iter(_children(node)), place, ending, is_block))


def _children(element: Element) -> tuple[Node, ...]:
    if element.tag == "template":
        is_shown = element.attr("shadowrootmode") is not None
        return tuple(node for part in element.children for node in part.children) * is_shown
    return () if element.tag == "iframe" else tuple(element.children)


def _role_of(element: Element) -> str:
    """Names with digits, and the classes of the body, often differ from page to page."""
    if element.tag == "body":
        return "body"
    names = _NUMBERED.sub("", f"{element.attr('id') or ''} {element.attr('class') or ''}")
    return " ".join([element.tag, *names.split()[:2]])


def _state(element: Element) -> str:
    """A page may hold both "In stock" and "Sold out", and change only which of them it shows."""
    if element.attr("hidden") is not None or _NOT_DISPLAYED.search(element.attr("style") or ""):
        nodes = islice(element.descendants, _SEARCHED_FOR_WORDS)
        if any(isinstance(node, Text) and node.text.strip() for node in nodes):
            return " [hidden]"
    return " [disabled]" if element.attr("aria-disabled") == "true" else ""


def _attributes(element: Element, resolve: Callable[[str], str]) -> str:
    tag = element.tag
    if tag in _CONTROLS:
        if (element.attr("type") or "").lower() == "hidden":
            return ""
        values = [element.attr("value"), element.attr("placeholder"), element.attr("formaction")]
        values += [state for state in _STATES if element.attr(state) is not None]
        if tag == "button" and not element.text.strip():
            values.append(element.attr("aria-label"))
        return "".join(f" [{value}]" for value in values if value)
    if tag in ("del", "s", "strike"):
        return " [struck out]"
    if tag == "td" and all(isinstance(n, Text) and n.text.isspace() for n in element.children):
        return "[empty]"  # or a tick that moves to the next column would be no difference
    if tag not in _TARGETS:
        return ""
    href = (element.attr("data-src") or element.attr(_TARGETS[tag]) or "").strip()
    href = href or (element.attr("srcset") or "").strip().partition(" ")[0].rstrip(",")
    label = f" [{alt}]" if (alt := element.attr("alt")) else ""
    if href.startswith("data:"):
        return f"{label} <data:{place_in(0, href):016x}>"
    return f"{label} <{resolve(href)}>" if href and href[0] != "#" else label


def json_lines(formatted: str) -> Iterator[Line]:
    """Takes JSON with one value a line, indented by two spaces. A value's place is its path."""
    places, counts = [0], [0]
    for text in formatted.split("\n"):
        value = text.lstrip(" ")
        depth = (len(text) - len(value)) // 2
        del places[depth + 1 :], counts[depth + 1 :]
        counts[depth] += 1
        key = _JSON_KEY.match(value)
        places.append(place_in(places[depth], key[0] if key else str(counts[depth])))
        counts.append(0)
        yield Line(text, places[-1])
