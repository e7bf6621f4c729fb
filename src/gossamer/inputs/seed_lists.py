"""Finds the seeds' text in a saved list: plain lines, CSV, JSON or Markdown."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, filterfalse
from typing import NamedTuple, TextIO

from gossamer.errors import UsageError
from gossamer.inputs.files import LONGEST_LINE
from gossamer.web.urls.resolve import parse_typed

_COLUMNS = (
    "url",
    "urls",
    "uri",
    "link",
    "target",
    "address",
    "website",
    "domain",
    "domains",
    "host",
    "hostname",
    "site",
)
PADDING = " \t\n\xa0\u3000\u200b\u200e\u200f\u2060\ufeff\x1a"
_QUOTED = re.compile(r"""["'“‘„«<`](.*?)["'”’“»>`]\s*[,;]?""", re.S)
_QUOTED_CELL = re.compile(r""""[^"]*+"|'[^']*+'|`[^`]*+`|<[^<>]*+>|“[^“”]*+”""")
_QUOTED_CELLS = re.compile(rf"(?:(?:{_QUOTED_CELL.pattern})(?:[,;\s]++|$)){{2,}}+")
_RANK = r"\d+(?:\.0+|(?:\.\d+)?e\+?\d+)?|nan|inf(?:inity)?|n/a|#[a-z/0]+[!?]?|"
_RANKED = re.compile(rf"""["']?(?:{_RANK})["']?\s*[,;\t][,;\s]*(.+)""", re.I)
_NEXT_URL = re.compile(r"(?:\s*[,;]\s+|\s+|[,;](?=https?://[^/]*/?(?:$|[,;])))(?=https?://)", re.I)
_PLAIN_LINE = re.compile(r"(?:\d+,)?(\w[\w:/.-]*)\n?", re.A)
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?])")
_NO_DATA = re.compile(r"""sep=|//\s|<!--|(?:```|~~~)[`~]*[^`]*$|[-=*_+|:,;"\s]*$""", re.I)
_BULLET = re.compile(r"(?:>\s+|(?:[-*+–]|\d+[.)])\s+|[•◦▪·]\s*)+(?:\[[ xX]\]\s+)?")
_MARKDOWN_LINK = re.compile(
    r"""(?<![\w/=])\[[^\[\]]*\]\(<?((?:[^\s()<>]|\([^\s()]*\))+)>?(?:\s+"[^"]*")?\)"""
)
_BOLD = re.compile(r"(\*\*|__)(.+)\1")
_FILE_NAME = re.compile(r"[^/]*\.(?:csv|tsv|txt|xlsx?|ods)[,;]*", re.I)
_JSON_ARRAY = re.compile(r"""\s*\[\s*(?:["{]|$)""")
_DELIMITERS = ",;\t|"
_LINES_ABOVE_A_HEADER, _SEEDS_ABOVE_A_HEADER = 100, 3


class _Header(NamedTuple):
    """The line that names a table's columns."""

    number: int
    delimiter: str
    cells: list[str]
    column: int  # the one that holds the seeds


def seed_texts(file: TextIO, label: str) -> Iterator[tuple[int, str]]:
    """Yields each seed's text, with its line number."""
    lines = _lines(file, label)
    header, start = _find_header(lines)
    if header is None and _JSON_ARRAY.match(next(filterfalse(_is_blank, start), "")):
        yield from _in_json_array([*start, *lines])
        return
    if header is None:
        yield from _in_list(chain(start, lines), 1)
        return
    for number, line in enumerate(start[: header.number - 1], 1):
        if not _is_title(line, header):
            yield from _in_list([line], number)
    rest = chain(start[header.number :], lines)
    if len(header.cells) == 1:
        yield from _in_list(rest, header.number + 1)
    else:
        yield from _in_table(rest, header, label)


def unwrap(text: str) -> str:
    """Removes the spaces, and any quotes or bold marks, around a text."""
    text = text.strip(PADDING)
    text = bold[2] if (bold := _BOLD.fullmatch(text)) else text
    return match[1].strip(PADDING) if (match := _QUOTED.fullmatch(text)) else text


def _lines(file: TextIO, label: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise UsageError(f"{label} line {number} is over {LONGEST_LINE:,} characters long")
        yield line


def _in_json(line: str) -> str:
    with suppress(ValueError, TypeError, RecursionError):
        row = json.loads(line)
        return str(next((row[name] for name in _COLUMNS if name in row), line))
    return line


def _in_json_array(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each item is reported under the array's first line. Broken JSON is read line by line."""
    first = next(number for number, line in enumerate(lines, 1) if not _is_blank(line))
    try:
        items = json.loads("".join(filterfalse(_is_blank, lines)))
    except (ValueError, RecursionError):
        return _in_list(lines, 1)
    return (
        (first, item if isinstance(item, str) else _in_json(json.dumps(item))) for item in items
    )


def _is_blank(line: str) -> bool:
    """Whether it is empty, a comment, a rule, a Markdown fence or a spreadsheet's `sep=` line."""
    text = line.strip(PADDING + ',;"')
    is_comment = text.startswith("#") and not _SPREADSHEET_ERROR.match(text)
    return is_comment or bool(_NO_DATA.match(text))


def _is_seed(text: str) -> bool:
    return parse_typed(unwrap(text)) is not None


def _begins_with_a_seed(line: str) -> bool:
    return any(_is_seed(text) for _, text in list(_in_list([line], 0))[:1])


def _is_title(line: str, header: _Header) -> bool:
    """A line above the header is a title or a note, unless it holds seeds and no other words."""
    texts = [text for _, text in _in_list([line], 0)]
    if any(" " in text or _FILE_NAME.fullmatch(text) or not _is_seed(text) for text in texts):
        return True
    is_a_row = len(header.cells) > 1 and header.delimiter in line
    return is_a_row and not _holds_a_seed(line, header)


def _cells_of(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _find_header(lines: Iterator[str]) -> tuple[_Header | None, list[str]]:
    """Returns the header, if there is one, and the lines that were read to find it.

    A title may name a column too, so the last such line above the first row of seeds counts.
    """
    header, start, seen, seeds = None, [], 0, 0
    for line in lines:
        start.append(line)
        if _is_blank(line):
            continue
        if header and _holds_a_seed(line, header):
            break
        header = _as_header(line, len(start), is_first=not seen) or header
        # A title may read as a seed, such as the name of a site or of the file, but not many do.
        seen, seeds = seen + 1, seeds + _begins_with_a_seed(line)
        if seeds > _SEEDS_ABOVE_A_HEADER or seen > _LINES_ABOVE_A_HEADER:
            break
    return header, start


def _as_header(line: str, number: int, *, is_first: bool) -> _Header | None:
    for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
        cells = _cells_of(line, delimiter)
        names = [unwrap(cell).lower() for cell in cells]
        column = next((names.index(name) for name in _COLUMNS if name in names), None)
        if column is not None and (is_first or not any(map(_is_seed, cells))):
            return _Header(number, delimiter, cells, column)
    return None


def _holds_a_seed(line: str, header: _Header) -> bool:
    return _is_seed(_seed_cell(_cells_of(line, header.delimiter), header))


def _seed_cell(row: Sequence[str], header: _Header) -> str:
    cell = row[header.column] if header.column < len(row) else ""
    return link[1] if "](" in cell and (link := _MARKDOWN_LINK.search(cell)) else cell


def _in_table(lines: Iterator[str], header: _Header, label: str) -> Iterator[tuple[int, str]]:
    if header.delimiter == "|":  # Markdown escapes a bar that is part of a cell
        lines = (line.replace("\\|", "%7C") for line in lines)
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    try:
        for row in rows:
            if row != header.cells and not _is_blank("".join(row)):
                yield header.number + rows.line_num, _seed_cell(row, header)
    except csv.Error as error:
        raise UsageError(
            f"{label} line {header.number + rows.line_num}: {error}; is a quote left open?"
        ) from None


def _in_list(lines: Iterable[str], first: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, first):
        if plain := _PLAIN_LINE.fullmatch(line):
            yield number, plain[1]
        elif line.lstrip().startswith("{"):
            yield number, _in_json(line)
        elif not _is_blank(line):
            yield from ((number, text) for text in _in_line(line))


def _in_line(line: str) -> list[str]:
    text = line.strip(PADDING)
    if text.startswith("|"):  # a row of a Markdown table whose header names no known column
        cells = (part for cell in text.split("|") for part in _in_line(cell))
        return [next(filter(_is_seed, cells), text)]
    if bullet := _BULLET.match(text):
        text = text[bullet.end() :]
    if "](" in text and (links := _MARKDOWN_LINK.findall(text)):
        return links
    text = re.split(r"\s#", text)[0].strip(PADDING) if "#" in text else text
    if bullet:
        # An item may have a label before its URL, or a description after it.
        words = [word.rstrip(":,;") for word in text.split()]
        if urls := [word for word in words if "://" in word] or list(filter(_is_seed, words[:1])):
            return urls
    ranked = _RANKED.fullmatch(text := text.lstrip(",;"))
    text = (ranked[1] if ranked else text).rstrip(",;")
    if _QUOTED_CELLS.fullmatch(text):  # several seeds, or one beside its title
        quoted = _QUOTED_CELL.findall(text)
        return [cell for cell in quoted if "://" in cell] or [*filter(_is_seed, quoted)] or [text]
    return _NEXT_URL.split(text)
