"""Compares two versions of a page in the form in which a person would read them."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from hashlib import sha1

import msgspec
from turbohtml import PlainText

from gossamer.extract.page import Page
from gossamer.units import format_size
from gossamer.web import media
from gossamer.web.html.dom import decode_text, parse_html
from gossamer.web.html.fingerprint import stable, words_of
from gossamer.web.html.parse import ParsedHtml, read_page, read_refresh, within_tag_limit
from gossamer.web.html.xhtml import as_html
from gossamer.web.urls.resolve import resolve

_CONTEXT = 3
_MOST_ALIGNED_LINES = 5000  # aligning them takes quadratic time
_LONG_LINE = 500
_STATEMENT = re.compile(r"[^;}>]*+[;}>]++|.+")
_HUNK_START = re.compile(r"(?<= [-+])\d+")
_SPAN = rb"(?:\d{1,4}|an?|one|a few) ?(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|week|month|mo|year|yr|[smhdwy])s?"
_AGE = re.compile(
    rb"\b(?:(?:(?:about|over|almost|less than) )?(?:%s,? (?:and )?){1,3}ago|just now)\b" % _SPAN,
    re.I,
)
_JSON_READER = msgspec.json.Decoder(float_hook=Decimal)
_JSON_WRITER = msgspec.json.Encoder(decimal_format="number", order="sorted")


class Reading:
    """The parts of a page that are compared. Without a page, all are empty."""

    def __init__(self, page: Page | None, *, only_main_text: bool = False) -> None:
        self.page, self._only_main_text = page, only_main_text

    @cached_property
    def fields(self) -> dict[str, str]:
        if not self.page:
            return {}
        found = {"type": self.page.mime, "refresh": self.refresh}
        with suppress(Exception):  # a PDF that cannot be read is compared by its bytes
            found["title"] = self.page.title if self._html or not self._as_text else ""
        return found

    @cached_property
    def refresh(self) -> str:
        """Where a Refresh header or meta tag leads."""
        if not self.page:
            return ""
        metas = self._html.metas if self._html else []
        values = [
            self.page.headers.get("refresh", ""),
            *(v for name, v in metas if name == "refresh"),
        ]
        href = next((found.href for found in map(read_refresh, values) if found and found.href), "")
        return (href and resolve(self.page.url.partition("#")[0], href)) or ""

    @cached_property
    def text(self) -> list[str]:
        """The main text, or JSON with one value a line, or any other body that is text."""
        if not self.page:
            return []
        if self._html or self._as_text is None:
            with suppress(Exception):
                return self.page.text.splitlines()
            return []
        with suppress(msgspec.DecodeError, ArithmeticError, RecursionError):
            if self.page.mime.endswith("json") or self._as_text.lstrip()[:1] in ("{", "["):
                value = _JSON_READER.decode(self._as_text)
                return msgspec.json.format(_JSON_WRITER.encode(value)).decode().splitlines()
        lines = self._as_text.splitlines()
        if self.page.mime.endswith(("xml", "css", "script")):
            return [part for line in lines for part in _unminified(line)]
        return lines

    @cached_property
    def words(self) -> bytes:
        """All that counts as a change. Clock times, ages and tokens in prose do not."""
        if not self.page:
            return b""
        if self._html and not self._only_main_text:
            return _lasting(self._html.text)
        text = "\n".join(self.text).encode(errors="replace")
        if self._html or self.page.mime == "text/plain":
            return _lasting(words_of(f"{self.fields.get('title', '')} ".encode() + text))
        return text or self.page.body

    @property
    def rest(self) -> list[str]:
        """What is compared if the title and text are the same: all visible text, or a digest."""
        if not self.page:
            return []
        if not self._html:
            digest = sha1(self.page.body).hexdigest()[:12]
            return [f"body: {format_size(len(self.page.body))}, SHA-1 {digest}"]
        document = parse_html(*self._markup)
        document.remove("script, style, template, iframe, noembed, noframes")
        lines = document.to_text(PlainText(layout="strict")).splitlines()
        return [line.strip() for line in lines if line.strip()]

    @cached_property
    def _markup(self) -> tuple[bytes, str | None]:
        assert self.page
        return as_html(within_tag_limit(self.page.body), self._charset, self.page.mime)

    @cached_property
    def _html(self) -> ParsedHtml | None:
        is_html = self.page and self.page.mime in media.HTML_TYPES
        return read_page(*self._markup) if is_html else None

    @property
    def _charset(self) -> str | None:
        assert self.page
        value = self.page.headers.get("content-type", "").replace("\n", ",")
        return "utf-8" if self.page.rendered else media.parse_content_type(value)[1]

    @cached_property
    def _as_text(self) -> str | None:
        assert self.page
        body, mime = self.page.body, self.page.mime
        is_text = mime.startswith("text/") or mime.endswith(("json", "xml", "script"))
        if not is_text and media.sniff("", body) not in ("text/plain", "text/xml"):
            return None
        if not self._charset:
            with suppress(UnicodeDecodeError):
                return body.decode("utf-8-sig")
        return decode_text(body, self._charset)


def _lasting(words: bytes) -> bytes:
    """An age such as "3 days ago" changes by itself, and would be reported after every run."""
    return stable(_AGE.sub(b"ago", words))


def _unminified(line: str) -> list[str]:
    return _STATEMENT.findall(line) if len(line) > _LONG_LINE else [line]


def changed_fields(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [
        f"{sign}{name}: {value}"
        for name in {**old, **new}
        if old.get(name, "") != new.get(name, "")
        for sign, value in (("-", old.get(name)), ("+", new.get(name)))
        if value
    ]


def hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """A unified diff without its two first lines."""
    skipped = 0
    if max(len(old), len(new)) > _MOST_ALIGNED_LINES:
        skipped = max(0, _common_start(old, new) - _CONTEXT)
        old, new = old[skipped:], new[skipped:]
        tail = max(0, _common_start(old[::-1], new[::-1]) - _CONTEXT)
        old, new = old[: len(old) - tail], new[: len(new) - tail]
    if min(len(old), len(new)) > _MOST_ALIGNED_LINES:
        yield from _unaligned(old, new)
        return
    for line in list(difflib.unified_diff(old, new, lineterm="", n=_CONTEXT))[2:]:
        is_header = line.startswith("@@")
        yield _HUNK_START.sub(lambda n: str(int(n[0]) + skipped), line) if is_header else line


def _common_start(old: list[str], new: list[str]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _unaligned(old: list[str], new: list[str]) -> Iterator[str]:
    before, after = Counter(old), Counter(new)
    if before == after:
        yield "@@ the same lines, in another order @@"
        return
    yield "@@ too long to align: the lines that only one version has @@"
    yield from (f"-{line}" for line in (before - after).elements())
    yield from (f"+{line}" for line in (after - before).elements())
