"""Keys by which a block is recognised on the other pages of its site."""

import re
from typing import NamedTuple

from xxhash import xxh32_intdigest

from gossamer.extract.content.blocks import SEPARATOR, Blocks
from gossamer.extract.content.measures import PRICE

_LONGEST_SHORT = 80  # bytes
_LONGEST_PRICE = 30
_LINK = re.compile(r"\[(?:[^\[\]]|\[[^\]]*\])*\]\([^)]*\)")
_WORD = re.compile(r"[^\W\d_]{2}")
_BOLD_LINE = re.compile(r"\*\*[^*\n]+\*\*")


class KeyedBlock(NamedTuple):
    """A block that is dropped if most pages have its key, and where it lies in the page."""

    key: int
    is_label: bool  # such as a heading
    is_short: bool  # so it may be a fact that most pages happen to share, such as "In stock"
    is_prose: bool
    text_start: int
    text_end: int
    markdown_start: int
    markdown_end: int


def keyed_blocks(blocks: Blocks) -> list[KeyedBlock]:
    """A label's key covers what it labels, so "Parameters" stays wherever the parameters differ.

    Code and prices have the key 0, which is never dropped.
    """
    if blocks.content.is_chosen or len(blocks.texts) != len(blocks.markdowns):
        return []
    pairs = [pair for pair in zip(blocks.texts, blocks.markdowns, strict=True) if any(pair)]
    text_end = sum(len(text) + len(SEPARATOR) for text, _ in pairs if text)
    markdown_end = sum(len(markdown) + len(SEPARATOR) for _, markdown in pairs if markdown)
    headings = (number for number, (_, markdown) in enumerate(pairs) if markdown[:1] == "#")
    first_heading = next(headings, 0)
    found: list[KeyedBlock] = []
    following = 0
    sections = [0] * 7  # for each level, the hash of all up to the next heading of that level
    ends = [0] * 7  # and where in `found` that section ends
    for number in reversed(range(len(pairs))):
        text, markdown = pairs[number]
        data = (text or markdown).encode(errors="ignore")
        key = own = xxh32_intdigest(data)
        level = min(len(markdown) - len(markdown.lstrip("#")), 6)
        is_label, is_short = bool(level), False
        if level:
            key = xxh32_intdigest(data, sections[level])
        elif "```" in markdown or _is_price(text):
            key = 0
        elif len(data) <= _LONGEST_SHORT and number >= first_heading and not _is_links(markdown):
            key = xxh32_intdigest(data, following)
            is_label = text.endswith((":", "：")) or bool(_BOLD_LINE.fullmatch(markdown))
            is_short = not is_label and not text.endswith((".", "!", "?", "。"))
        is_prose = len(data) > _LONGEST_SHORT and not is_label and not _is_links(markdown)
        following = own
        # A label is dropped no sooner than what it labels.
        if is_label:
            labelled = found[ends[level] :] if level else found[-1:]
            key *= all(block.key for block in labelled)
            is_short = any(block.is_short for block in labelled)
            is_prose = any(block.is_prose for block in labelled)
        if level:
            ends[level:] = [len(found) + 1] * (7 - level)
            sections = [(31 * hashed + own) & 0xFFFFFFFF for hashed in sections[:level]] + [0] * (
                7 - level
            )
        else:
            sections = [hashed ^ own for hashed in sections]
        text_start = text_end - (len(text) + len(SEPARATOR) if text else 0)
        markdown_start = markdown_end - (len(markdown) + len(SEPARATOR) if markdown else 0)
        found.append(
            KeyedBlock(
                key,
                is_label,
                is_short,
                is_prose,
                text_start,
                text_end,
                markdown_start,
                markdown_end,
            )
        )
        text_end, markdown_end = text_start, markdown_start
    return found[::-1]


def _is_price(text: str) -> bool:
    return len(text) <= _LONGEST_PRICE and bool(PRICE.search(text))


def _is_links(markdown: str) -> bool:
    return "](" in markdown and len(markdown) < 5000 and not _WORD.search(_LINK.sub("", markdown))
