"""Seeds, as they are typed and as lists of them are saved."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TextIO

import msgspec

from gossamer.errors import UsageError
from gossamer.fetch.access import basic_authorization
from gossamer.inputs.files import LONGEST_LINE, open_text
from gossamer.model.urls import Flag, Link
from gossamer.web.rules import limits
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.parts import hostname_of
from gossamer.web.urls.resolve import is_ip_literal, parse_typed, resolve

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
_PADDING = " \t\n\xa0\u3000\u200b\u200e\u200f\u2060\ufeff\x1a"
_QUOTED = re.compile(r"""["'“‘„«<`](.*?)["'”’“»>`]\s*[,;]?""", re.S)
_RANKED = re.compile(r"""["']?\d+(?:\.0+)?["']?\s*[,;\t]\s*(.+)""")
_NEXT_URL = re.compile(r"(?:\s*[,;]\s+|\s+|[,;](?=https?://[^/]*/?(?:$|[,;])))(?=https?://)", re.I)
_HOSTNAME = re.compile(r"[a-z0-9_.-]+|\[.*\]")
_PLAIN_DOMAIN = re.compile(r"(?:(?!xn--)[a-z0-9-]{1,63}\.){1,8}[a-z]{2,30}")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_PLAIN_URL = re.compile(  # one that the URL parser would leave as it is, but for a missing "/"
    rf"https?://(?:((?:{_OCTET}\.){{3}}{_OCTET})|({_PLAIN_DOMAIN.pattern}))"
    r"(?::(?!(?:80|443)\b)(?:[1-5]\d{4}|[1-9]\d{0,3}))?(/(?:[\w~-][\w.~-]*+/?)*+)?",
    re.A,
)
_PLAIN_LINE = re.compile(r"(?:\d+,)?(\w[\w:/.-]*)\n?", re.A)
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?])")
_PASSWORD = re.compile(r"[^/\s]*@")


class Seed(msgspec.Struct, frozen=True, gc=False):
    """A start URL, with its flags and any credentials that were written in it."""

    url: str
    flags: int
    authorization: str | None = None

    def link(self) -> Link:
        return Link(url=self.url, key=key_of(self.url), flags=self.flags, link_score=1.0)


def parse_seed(text: str, *, trusted: bool) -> Seed:
    """`trusted` says that the user chose this very host. Raises ValueError with the cause."""
    if not text[:1].isalnum() or text[-1] in _PADDING:
        text = _unwrap(text)
    # Fast paths: nearly every line of a large list is a plain domain or a plain URL.
    if _PLAIN_DOMAIN.fullmatch(text) and not text.endswith(".localhost"):
        return Seed(f"https://{text}/", Flag.SEED | Flag.SCHEME_GUESSED | trusted * Flag.TRUSTED)
    if len(text) < limits.URL_LENGTH and (plain := _PLAIN_URL.fullmatch(text)):
        address, name, path = plain.groups()
        is_meant = trusted or address is not None or name.endswith(".localhost")
        return Seed(str(text) if path else f"{text}/", Flag.SEED | is_meant * Flag.TRUSTED)
    return _parse_unusual(text, trusted=trusted)


def _parse_unusual(text: str, *, trusted: bool) -> Seed:
    if "\ufffd" in text or "\0" in text:
        raise ValueError("is not in UTF-8")
    is_one = "\t" not in text and "\n" not in text
    typed = parse_typed(text) if is_one else None
    url = resolve(typed.href, typed.href) if typed else None
    if not typed or not url or not _HOSTNAME.fullmatch(hostname := hostname_of(url)):
        raise ValueError("is not an http(s) URL")
    if len(url) > limits.URL_LENGTH:
        raise ValueError(f"is longer than {limits.URL_LENGTH} characters")
    is_meant = trusted or is_ip_literal(hostname) or f".{hostname}".endswith(".localhost")
    flags = Flag.SEED | is_meant * Flag.TRUSTED
    if url.startswith("https") and not text.lower().startswith("https:"):
        flags |= Flag.SCHEME_GUESSED
    has_login = typed.username or typed.password
    return Seed(
        url, flags, basic_authorization(typed.username, typed.password) if has_login else None
    )


def quoted(text: str) -> str:
    """Quotes a URL for a message, shortened and with any password removed."""
    text = _PASSWORD.sub("...@", text.strip()[:1000])
    return f'"{text[:80]}..."' if len(text) > 80 else f'"{text}"'


def seeds_from_arguments(arguments: Iterable[str]) -> list[Seed]:
    seeds = []
    for text in arguments:
        try:
            seeds.append(parse_seed(text, trusted=True))
        except ValueError as error:
            raise UsageError(f"{quoted(text)} {error}") from None
    return seeds


def seeds_from_file(
    name: str, warn: Callable[[str], None], *, may_be_empty: bool = False
) -> list[Seed]:
    """A bad line is reported and skipped."""
    seeds, label = [], "stdin" if name == "-" else name
    with open_text(name) as file:
        for number, text in _cells(_lines(file, label), label):
            try:
                seeds.append(parse_seed(text, trusted=False))
            except ValueError as error:
                warn(f"{label} line {number}: {quoted(text)} {error}; skipped")
    if not (seeds or may_be_empty):
        raise UsageError(f"{label} lists no http(s) URL")
    return seeds


def _unwrap(text: str) -> str:
    text = text.strip(_PADDING)
    return match[1].strip(_PADDING) if (match := _QUOTED.fullmatch(text)) else text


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


def _is_blank(line: str) -> bool:
    text = line.strip(_PADDING + ',;"')
    is_comment = text.startswith("#") and not _SPREADSHEET_ERROR.match(text)
    return not text.strip("-") or is_comment or line.startswith("sep=")


def _cells(lines: Iterator[str], label: str) -> Iterator[tuple[int, str]]:
    """Each seed's text, with its line number."""
    numbered = enumerate(lines, 1)
    number, first = next(((n, line) for n, line in numbered if not _is_blank(line)), (0, ""))
    if first.lstrip().startswith("{"):
        yield from (
            (at, _in_json(line)) for at, line in chain([(number, first)], numbered) if line.strip()
        )
        return
    delimiter = max(",;\t|", key=first.count)
    header = [_unwrap(cell).lower() for cell in first.split(delimiter)]
    column = next((header.index(name) for name in _COLUMNS if name in header), None)
    if column is not None and len(header) > 1:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            for row in rows:
                if not _is_blank("".join(row)):
                    yield number + rows.line_num, row[column] if column < len(row) else ""
        except csv.Error as error:
            raise UsageError(
                f"{label} line {number + rows.line_num}: {error}; is a quote left open?"
            ) from None
        return
    for at, line in chain([(number, first)] if column is None else [], numbered):
        if plain := _PLAIN_LINE.fullmatch(line):
            yield at, plain[1]
        elif not _is_blank(line):
            text = (re.split(r"\s#", line)[0] if "#" in line else line).strip(_PADDING)
            ranked = _RANKED.fullmatch(text)
            for part in _NEXT_URL.split((ranked[1] if ranked else text).rstrip(",;")):
                yield at, part
