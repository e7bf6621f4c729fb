"""Pages as a folder of Markdown files."""

import re
import unicodedata
from collections.abc import Iterable
from hashlib import sha1
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from gossamer.text import json_text, printable
from gossamer.web.urls.parts import authority_of, path_of
from gossamer.web.urls.routes import route_of

_UNSAFE = re.compile(r"[^\w.+=,@-]|\A[.-]|\.\Z")
_DEVICE = re.compile(r"\A(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z))", re.I)
_LONGEST_NAME, _DEEPEST = 60, 12


class Names:
    """Gives each URL a path of its own, also on a file system that ignores case."""

    def __init__(self) -> None:
        self._taken: set[bytes] = set()

    def path_for(self, url: str) -> PurePosixPath:
        path, _, query = path_of(url).partition("?")
        if route := route_of(url).lstrip("#!/"):
            path, _, query = f"{path.rstrip('/')}/{route}".partition("?")
        *folders, last = path.split("/")[1:]
        stem = re.sub(r"\.x?html?\Z", "", last) or "index"
        # No folder ends in .md, so none can take a file's name.
        safe = [
            re.sub(r"(?i)\.(md)\Z", r"_\1", _safe(name))
            for name in [authority_of(url), *folders[:_DEEPEST]]
        ]
        name = PurePosixPath(*safe, _safe(f"{stem}_{query}" if query else stem))
        while (taken := sha1(str(name).casefold().encode()).digest()[:10]) in self._taken:
            name = name.with_name(f"{name.name}~{sha1(url.encode()).hexdigest()[:8]}")
        self._taken.add(taken)
        return name.with_name(f"{name.name}.md")


def _safe(name: str) -> str:
    text = (
        unicodedata.normalize("NFC", unquote(name)).encode()[:_LONGEST_NAME].decode(errors="ignore")
    )
    return _DEVICE.sub("_", _UNSAFE.sub("_", text)) or "_"


def write_tree(rows: Iterable[list[Any]], folder: Path) -> int:
    """Each row is a URL, its title, its time and its Markdown."""
    names, count = Names(), 0
    folder.mkdir()
    for url, title, time, markdown in rows:
        path = folder / names.path_for(url)
        path.parent.mkdir(parents=True, exist_ok=True)
        front = f"url: {json_text(url)}\ntitle: {json_text(title)}\nfetch_time: {json_text(time)}"
        body = printable(markdown.replace("\r\n", "\n"))
        path.write_text(f"---\n{front}\n---\n\n{body}\n", "utf-8")
        count += 1
    return count
