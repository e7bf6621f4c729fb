"""Calls the plugins' hooks. A hook that fails costs only the URL that it was called for."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import msgspec

from gossamer.errors import UsageError
from gossamer.extract.page import Page
from gossamer.fetch.request import Request, parse_header
from gossamer.log import say
from gossamer.model import urls
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.results import rows_from
from gossamer.usercode import Code, one_line, trace_of
from gossamer.web.rules import limits
from gossamer.web.rules.tdmrep import TDMREP_PATH
from gossamer.web.urls.parts import path_of

Result = TypeVar("Result")

NAMES = ("accept_url", "score_link", "change_request", "find_links", "extract")
_EXTRACTOR = re.compile(r"extract(?:_([a-z]\w{0,60}))?", re.A | re.I)
_REPORTED_FAILURES = 10
_LARGEST_FACTOR = 1e8  # seeds and redirects still come first


@dataclass(frozen=True, slots=True)
class Link:
    """A link, as the hook `score_link` sees it."""

    url: str
    anchor: str  # its first 100 bytes
    source: str
    depth: int


class Plugin(msgspec.Struct, frozen=True):
    """A user's code that defines hooks, with its name for messages."""

    label: str
    code: Code


class HookResults(NamedTuple):
    """What the hooks `find_links` and `extract` returned for one page."""

    links: list[str]
    rows: list[tuple[str, bytes]]  # a view's name, and its rows in MessagePack
    failure: Verdict | None


class _Hook(NamedTuple):
    """One hook function, with its name for messages."""

    label: str
    function: Callable[[Any], Any]


def hooks_in(source: Any, label: str) -> dict[str, Callable[[Any], Any]]:
    """`source` is a module, an object, a class, one function, or a dict of functions."""
    if inspect.isclass(source):
        source = source()
    elif inspect.isroutine(source):
        source = {source.__name__: source}
    is_dict = isinstance(source, Mapping)
    hooks = {}
    for name in source if is_dict else dir(source):
        if name in NAMES or _EXTRACTOR.fullmatch(name):
            function = source[name] if is_dict else getattr(source, name)
            # Skip a function that the plugin only imports, as in `from trafilatura import extract`.
            if (
                name.startswith("extract")
                and inspect.ismodule(source)
                and getattr(function, "__module__", "").partition(".")[0]
                != source.__name__.partition(".")[0]
            ):
                continue
            try:
                inspect.signature(function).bind(None)
            except (TypeError, ValueError):
                raise UsageError(f"{label}: {name} must be a function of one argument") from None
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
                raise UsageError(f"{label}: {name} cannot be async")
            hooks[name] = function
    if not hooks:
        raise UsageError(
            f"{label} has no hook; their names are {', '.join(NAMES)} and extract_VIEW"
        )
    return hooks


def view_of(hook: str) -> str | None:
    match = _EXTRACTOR.fullmatch(hook)
    return (match[1] or "items").lower() if match else None


class Hooks:
    """Calls the hooks of all plugins, and turns their exceptions into failures of one URL."""

    def __init__(self, plugins: Sequence[Plugin], hide_secrets: Callable[[str], str] = str) -> None:
        self._hide = hide_secrets
        self._hooks: dict[str, list[_Hook]] = {}
        self._failures = 0
        for plugin in plugins:
            for name, function in hooks_in(plugin.code.load(), plugin.label).items():
                label = f"{name} in {plugin.label.rpartition('/')[2]}"
                self._hooks.setdefault(name, []).append(_Hook(label, function))
        self._views = [
            (view, hook)
            for name, hooks in self._hooks.items()
            if (view := view_of(name))
            for hook in hooks
        ]
        self.views = sorted({view for view, _ in self._views})
        self.reads_pages = bool(self._views or self.has("find_links"))

    def has(self, name: str) -> bool:
        return name in self._hooks

    def accept_url(self, url: str) -> Verdict | None:
        for hook in self._hooks["accept_url"]:
            try:
                if not self._call(hook, url, url, bool):
                    return Verdict(Reason.HOOK, f"refused by {hook.label}")
            except FetchError as error:
                return error.verdict
        return None

    def score_link(self, found: urls.Link, anchor: bytes) -> None:
        url, source, depth = found.url, found.referer, found.depth
        link, product = (
            Link(url=url, anchor=anchor.decode(errors="ignore"), source=source, depth=depth),
            1.0,
        )
        for hook in self._hooks["score_link"]:
            try:
                product *= self._call(hook, url, link, _as_factor)
            except FetchError:
                continue
        found.weight *= min(product, _LARGEST_FACTOR)

    async def change_request(self, url: str, headers: dict[str, str]) -> dict[str, str]:
        for hook in self._hooks["change_request"]:
            request = Request(url, dict(headers))
            try:
                headers = self._call(hook, url, request, partial(_checked_headers, request))
            except FetchError:
                # Without its robots.txt the whole host would be lost, and without tdmrep.json its opt-outs.
                if path_of(url) not in ("/robots.txt", TDMREP_PATH):
                    raise
        return headers

    def read_page(self, page: Page) -> HookResults:
        links: list[str] = []
        rows: dict[str, list[Any]] = {}
        failure = None
        for view, hook in [
            *(("", hook) for hook in self._hooks.get("find_links", ())),
            *self._views,
        ]:
            try:
                if view:
                    rows.setdefault(view, []).extend(self._call(hook, page.url, page, _as_rows))
                else:
                    links += self._call(hook, page.url, page, _as_links)
            except FetchError as error:
                failure = failure or error.verdict
        return HookResults(
            links,
            [(view, msgspec.msgpack.encode(found)) for view, found in rows.items() if found],
            failure,
        )

    def _call(self, hook: _Hook, url: str, argument: Any, read: Callable[[Any], Result]) -> Result:
        try:
            return read(hook.function(argument))
        except (Exception, SystemExit) as error:
            self._failures += 1
            if self._failures <= _REPORTED_FAILURES:
                cause = f"\n{trace_of(error)}" if self._failures == 1 else f" {one_line(error)}"
                message = self._hide(f"gossamer: {hook.label} failed on {url}:{cause}")
                say(message, "error", url=self._hide(url))
            detail = self._hide(f"{hook.label} raised {one_line(error)}")
            raise FetchError(Reason.HOOK, detail) from None


def _as_factor(value: Any) -> float:
    if not (factor := 1.0 if value is None else float(value)) >= 0:
        raise ValueError(f"a score is a factor of 0 or more, not {value}")
    return min(factor, _LARGEST_FACTOR)


def _checked_headers(request: Request, _: object) -> dict[str, str]:
    lines = (parse_header(f"{name}: {value}") for name, value in request.headers.items())
    return {name.title(): value for name, value in lines}


def _as_links(value: Iterable[str | None] | str | None) -> list[str]:
    hrefs = [
        href
        for href in islice(
            [value] if isinstance(value, str) else value or (), limits.LINKS_PER_PAGE
        )
        if href
    ]
    for href in hrefs:
        if not isinstance(href, str):
            raise TypeError(f"a link is a string, not {type(href).__name__}")
        href.encode()  # raises for half a surrogate pair, which JSON can hold
    return list(map(str, hrefs))  # lxml gives a subclass, which compiled code refuses


def _as_rows(value: Any) -> list[Any]:
    msgspec.msgpack.encode(rows := rows_from(value))
    return rows
