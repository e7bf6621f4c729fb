"""The main content of a page: its DOM without boilerplate such as menus and footers."""

import re
from contextlib import suppress

from turbohtml import Document, Element, Markdown, PlainText

from gossamer.web.urls.resolve import resolve

_UNSEEN = (
    "head, script, style, template, noscript, iframe, svg, canvas, object, button, select, input,"
    " textarea, dialog, a.headerlink, a.anchor:empty, a.hash-link, .mw-editsection, .sr-only"
)
_BOILERPLATE_WORDS = (
    *("nav", "menu", "sidebar", "breadcrumb", "footer", "cookie", "consent", "share", "social"),
    *("banner", "pagination", "newsletter", "advert", "related", "skip"),
)
_BOILERPLATE = (
    "nav, footer, body > header, body > div > header, #header, #hd, #ft, [hidden],"
    " aside:not([role^=doc-], [class*=footnote], [class*=admonition], [class*=topic], [role=note]),"
    " [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=complementary],"
    " [role=dialog], [style*='display:none'], [style*='display: none']"
)
_MAYBE_BOILERPLATE = ":is(div, ul, ol, table, header, section, form, p):is({})".format(
    ", ".join(f"[class*={word} i], div[id*={word} i]" for word in _BOILERPLATE_WORDS)
)
_BOILERPLATE_NAME = re.compile(
    rf"(?:{'|'.join(_BOILERPLATE_WORDS)})(?:s|bar|igation|header|isement|ing|wrapper)?(?![a-z])",
    re.I,
)
_NEVER_CONTENT = re.compile(r"(?:footer|cookie-|consent|breadcrumb|advert|navheader|navbar)", re.I)
_MARKDOWN = Markdown(
    tables=Markdown.Tables(cell_blocks="text"), escaping=Markdown.Escaping(underscores=False)
)
_TEXT = PlainText(layout="strict")
_BLANK_LINES = re.compile(r"\n(?: *\n){2,}")


def main_content(document: Document) -> Element | Document:
    """Removes boilerplate in place. An element with most of the text stays, whatever its name."""
    document.remove(_UNSEEN)
    root = document.select_one("body") or document
    size = _size(root)
    for selector in ("main, [role=main]", "[itemprop=articleBody]", "article"):
        found = root.select(selector)
        if len(found) == 1 and (own := _size(found[0])) > size / (20 if "main" in selector else 2):
            root, size = found[0], own
    named = [
        element for element in root.select(_MAYBE_BOILERPLATE) if _is_named_boilerplate(element)
    ]
    for element in (*root.select(_BOILERPLATE), *named):
        if _size(element) < size * (0.95 if element.tag == "nav" else 0.6):
            element.extract()
    if isinstance(root, Element) and root.tag == "body":
        _cut_masthead(root)
    return root


def _size(node: Element | Document) -> int:
    text = node.text
    return len(text) - text.count(" ") - text.count("\n")


def _is_named_boilerplate(element: Element) -> bool:
    if element.select_one("h1, pre") is not None:
        return False
    if _NEVER_CONTENT.search(element.attr("class") or ""):
        return True
    # A "sidebar" may be an author's aside, and an id may come from a section's own heading.
    names = f"{element.attr('class')} {element.attr('id')}"
    linked = sum(map(_size, element.select("a[href]")))
    return bool(_BOILERPLATE_NAME.search(names)) and 4 * linked >= _size(element)


def _cut_masthead(body: Element) -> None:
    """Removes a linked logo, and its slogan, from the top of a page that marks no main content."""
    first = body.select_one(":scope > :is(div, p, table, a)")
    has_logo = first is not None and first.select("a img") and not first.select("h1, h2, h3")
    if first is not None and has_logo and _size(first) < min(100, _size(body) / 2):
        first.extract()


def text_of(content: Element | Document) -> str:
    return _BLANK_LINES.sub("\n\n", content.to_text(_TEXT)).strip()


def markdown_of(content: Element | Document, base: str, encoding: str) -> str:
    """Makes the content's links absolute, and unlinks those that are not http(s) or mailto."""
    resolved: dict[str, str | None] = {}
    for element in content.select("a[href], img[src]"):
        name = "href" if element.tag == "a" else "src"
        href, mark, fragment = (element.attr(name) or "").partition("#")
        if href not in resolved:
            resolved[href] = href if href.startswith("mailto:") else resolve(base, href, encoding)
        if target := resolved[href]:
            element.attrs[name] = target + mark + fragment
        else:
            with suppress(ValueError):
                element.unwrap()
    markdown = content.to_markdown(_MARKDOWN)
    is_escaped = "&#160;" in markdown and "&#160;" not in content.text
    return markdown.replace("&#160;", "\xa0") if is_escaped else markdown
