"""Copies into a page the shapes that it takes from SVG files, which browsers refuse on disk."""

import re
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from turbohtml import Element
from xxhash import xxh32_hexdigest

from gossamer.jobs.mirror.layout import File
from gossamer.page.html.dom import parse_html

_ID = re.compile(r"""( id="|href="#|url\((?:'|&quot;)?#)([^"'&)]+)""")
_ROOT = ""


class Sprites:
    """The shapes that one page uses. Their ids get a prefix, as two files may have the same."""

    def __init__(self) -> None:
        self._shapes: list[str] = []
        self._copied: set[str] = set()

    def use(self, file: File, fragment: str) -> str:
        """Returns the href of the copy."""
        prefix, name = f"svg-{xxh32_hexdigest(file.path.encode())}-", unquote(fragment[1:])
        elements, wanted = _elements_of(file.source.file), [name]
        while wanted:
            if (one := wanted.pop()) in elements and prefix + one not in self._copied:
                markup = elements[one].html
                for before, other in _ID.findall(markup):
                    if before == ' id="':
                        self._copied.add(prefix + other)
                    else:
                        wanted.append(other)
                self._copied.add(prefix + one)
                markup = _ID.sub(rf"\1{prefix}\2", markup)
                self._shapes.append(markup if one else f'<g id="{prefix}">{markup}</g>')
        return f"#{prefix}{name}"

    @property
    def markup(self) -> str:
        # With display: none, gradients would not be drawn.
        start = '<svg aria-hidden="true" style="position:absolute;width:0;height:0"><defs>'
        return f"{start}{''.join(self._shapes)}</defs></svg>" if self._shapes else ""


@lru_cache(maxsize=8)
def _elements_of(svg: Path) -> dict[str, Element]:
    document = parse_html(svg.read_bytes(), "utf-8")
    document.remove("script")
    found = {
        element.attr("id") or _ROOT: element for element in document.select("svg[id], svg [id]")
    }
    root = document.select_one("svg")
    return found if root is None else {**found, _ROOT: root}
