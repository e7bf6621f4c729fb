"""Reads Markdown, or plain text, as a flat list of blocks."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

# What may stand before a block that is inside lists, quotes and definitions.
_NESTING = r"[ \t>]*+(?:(?:[-*+:]|[0-9]{1,9}[.)])[ \t][ \t>]*+)*+"
_FENCE = re.compile(rf"({_NESTING})(`{{3,}}+(?!.*`)|~{{3,}}+)")
_HEADING = re.compile(rf"({_NESTING})(#{{1,6}})[ \t]+(?=\S)")
_TABLE_RULE = re.compile(r"[ \t>]*+(?=.*\|)(?=.*-)[-|: \t]++\Z")
_LINE_END = re.compile(r"\r\n?|\n")
_LINK = re.compile(r"!?\[((?:\\.|[^\[\]\\])*+)\]\((?:\\.|[^()\\]|\([^()]*+\))*+\)")
_INLINE_MARKUP = re.compile(r"\\([!-/:-@\[-`{-~])|(`++)(.+?)\2|\*++")


class Kind(Enum):
    """What a block is. List items and quotes are prose."""

    PROSE = auto()
    HEADING = auto()
    CODE = auto()
    TABLE = auto()


class Block(NamedTuple):
    """Adjacent lines of one kind."""

    kind: Kind
    lines: list[str]
    gap: str  # the line ends before it


def blocks_of(text: str, *, is_markdown: bool) -> Iterator[Block]:
    lines = _LINE_END.split(text)
    start, gap = 0, ""
    while start < len(lines):
        if not lines[start].strip():
            start, gap = start + 1, "\n\n"
            continue
        kind, end = _kind_at(lines, start) if is_markdown else Kind.PROSE, start + 1
        if kind is Kind.CODE:
            end = _end_of_code(lines, start)
        elif kind is Kind.TABLE:
            while end < len(lines) and "|" in lines[end] and not _FENCE.match(lines[end]):
                end += 1
        elif kind is Kind.PROSE:
            while end < len(lines) and lines[end].strip():
                if is_markdown and _kind_at(lines, end) is not Kind.PROSE:
                    break
                end += 1
        yield Block(kind, lines[start:end], gap)
        start, gap = end, "\n"


def outline_entry(line: str) -> tuple[int, str] | None:
    """A heading's level and its words without markup, unless it is inside a list or a quote."""
    match = _HEADING.match(line)
    if not match or match[1]:
        return None
    words = _LINK.sub(r"\1", _LINK.sub(r"\1", line[match.end() :][:2000]))  # an image in a link
    words = _INLINE_MARKUP.sub(lambda found: found[1] or found[3] or "", words)
    return len(match[2]), " ".join(words.split()).removesuffix(f" {match[2]}")


def fences_of(first_line: str) -> tuple[str, str]:
    """The lines that open and close a further part of the code block that starts with this line."""
    match = _FENCE.match(first_line)
    assert match
    indent = re.sub(r"[^>\t]", " ", match[1])
    return indent + first_line[len(indent) :], indent + match[2]


def _kind_at(lines: list[str], at: int) -> Kind:
    if _FENCE.match(lines[at]):
        return Kind.CODE
    if _HEADING.match(lines[at]):
        return Kind.HEADING
    is_table = "|" in lines[at] and at + 1 < len(lines) and _TABLE_RULE.match(lines[at + 1])
    return Kind.TABLE if is_table else Kind.PROSE


def _end_of_code(lines: list[str], start: int) -> int:
    closing = fences_of(lines[start])[1]
    fence, quotes = closing.lstrip(" \t>"), closing.count(">")
    deepest = len(closing) - len(fence) + 3
    for at in range(start + 1, len(lines)):
        rest = lines[at].lstrip(" \t>")
        indent = lines[at][: len(lines[at]) - len(rest)]
        if indent.count(">") < quotes:
            return at
        is_fence = rest.startswith(fence) and not rest.rstrip().strip(fence[0])
        if is_fence and indent.count(">") == quotes and len(indent) <= deepest:
            return at + 1
    return len(lines)
