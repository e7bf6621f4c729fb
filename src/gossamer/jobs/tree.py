"""Pages as a folder of Markdown files."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from gossamer.jobs.file_names import UniquePaths, UrlParts, safe_name
from gossamer.page.extract.inert import inert
from gossamer.text import json_text, printable


def markdown_path(paths: UniquePaths, url: str) -> PurePosixPath:
    folders, name, query = UrlParts.of(url)
    stem = re.sub(r"\.x?html?\Z", "", name) or "index"
    # No folder ends in .md, so none can take a file's name.
    folders = [re.sub(r"(?i)\.(md)\Z", r"_\1", folder) for folder in folders]
    return paths.claim(url, folders, safe_name(f"{stem}_{query}" if query else stem), ".md")


def write_tree(urls: Iterable[str], rows: Iterable[list[Any]], folder: Path) -> int:
    """Each row is a URL, its title, its time and its Markdown.

    `urls` has them in the order in which they choose their names, so that no text must be sorted.
    """
    paths, count = UniquePaths(), 0
    names = {url: str(markdown_path(paths, url)) for url in urls}
    folder.mkdir()
    for url, title, time, markdown in rows:
        path = folder / names[url]
        path.parent.mkdir(parents=True, exist_ok=True)
        front = f"url: {_yaml(url)}\ntitle: {_yaml(title)}\nfetch_time: {json_text(time)}"
        body = inert(printable(markdown.replace("\r\n", "\n")))
        path.write_text(f"---\n{front}\n---\n\n{body}\n", "utf-8")
        count += 1
    return count


def _yaml(text: str | None) -> str:
    """A reader that does not know front matter takes it for Markdown, so it has no tag or link."""
    return json_text(text).replace("<", r"\u003c").replace("[", r"\u005b")
