"""A page's JSON-LD, microdata and OpenGraph objects, all in the shape that JSON-LD has."""

import html
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
from turbohtml import Document, Element, MicrodataItem

from gossamer.page.extract import json_ld

Object = dict[str, Any]

_DEPTH = 50  # a value that lies deeper becomes null
_TYPES_PER_OBJECT = 10
_BYTES_PER_PAGE = 32 << 20  # an object is repeated in the row of each object around it
_VOCABULARY = re.compile(r"(?:https?://)?(?:www\.)?schema\.org/|schema:", re.I)
_OPEN_GRAPH = ("og:", "article:", "product:", "book:", "profile:", "music:", "video:")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ENTITY = re.compile(r"&#?\w{1,32};")


class StructuredData:
    """The objects in a document. Reading them changes the document's microdata attributes."""

    def __init__(self, document: Document, base: str) -> None:
        self._document, self._base = document, base

    def rows(self) -> Iterator[tuple[str | None, str]]:
        """The type and JSON of each object, nested ones too, once for each of its types."""
        seen, size = set(), 0
        for found in self._objects:
            types = types_of(found)
            if found.keys() <= {"@id", "@type", "@context"}:
                continue
            data = msgspec.json.encode(self._with_offers(found)).decode()
            if (size := size + len(data) * max(len(types), 1)) > _BYTES_PER_PAGE:
                break
            if data not in seen:
                seen.add(data)
                yield from ((name or None, data) for name in types or [""])
        if graph := {k: _one_or_all(v) for k, v in self.metas.items() if k.startswith(_OPEN_GRAPH)}:
            yield self.metas.get("og:type", ["website"])[0], msgspec.json.encode(graph).decode()

    @cached_property
    def outermost(self) -> list[Object]:
        """The objects that are not a property of another."""
        return [*self._json_ld(), *self._microdata()]

    @cached_property
    def metas(self) -> dict[str, list[str]]:
        """The distinct values of the meta tags, by their name in lower case."""
        found: dict[str, dict[str, None]] = {}
        for meta in self._document.select("meta[content]"):
            if content := (meta.attr("content") or "").strip():
                for name in f"{meta.attr('property') or ''} {meta.attr('name') or ''}".split():
                    found.setdefault(name.lower(), {})[content] = None
        return {name: list(values) for name, values in found.items()}

    def resolved(self, value: Any) -> Any:
        """The object that a reference by `@id` stands for. Any other value stays as it is."""
        if isinstance(value, dict) and value.keys() <= {"@id", "@type"}:
            return self._by_id.get(str(value.get("@id")), value)
        return value

    @cached_property
    def _objects(self) -> list[Object]:
        return [
            found
            for outer in self.outermost
            for found in _within(outer)
            if found is outer or types_of(found)
        ]

    @cached_property
    def _by_id(self) -> dict[str, Object]:
        """Of several objects with one id, the fullest counts."""
        named = (found for found in self._objects if isinstance(found.get("@id"), str))
        return {found["@id"]: found for found in sorted(named, key=len)}

    def _with_offers(self, found: Object) -> Object:
        """Offers that are given by reference are filled in, so that a product's row has its price."""
        if (offers := found.get("offers")) is None:
            return found
        if not isinstance(offers, list):
            return found | {"offers": self.resolved(offers)}
        distinct = {id(offer): offer for offer in map(self.resolved, offers)}
        return found | {"offers": list(distinct.values())}

    def _json_ld(self) -> Iterator[Object]:
        for script in self._document.select("script[type*='ld+json' i]"):
            for data, is_salvaged in json_ld.values_in(script.text):
                members = _members(_normalized(data, _DEPTH))
                yield from (found for found in members if not is_salvaged or types_of(found))

    def _microdata(self) -> list[Object]:
        _correct_microdata(self._document)
        try:
            items = self._document.microdata(self._base)
        except (RecursionError, ValueError):  # the items exceed a limit of the parser
            return []
        return [_object_of(item, _DEPTH) for item in items]


def listed(value: Any) -> list[Any]:
    """A property's values, of which there may be none, one or a list."""
    return value if isinstance(value, list) else [] if value is None else [value]


def types_of(found: Object) -> list[str]:
    names = (_term(name.strip()) for name in listed(found.get("@type")) if isinstance(name, str))
    return list(dict.fromkeys(filter(None, names)))[:_TYPES_PER_OBJECT]


def _term(name: str) -> str:
    return name[match.end() :].rstrip("/") if (match := _VOCABULARY.match(name)) else name


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _normalized(value: Any, depth: int) -> Any:
    """A JSON value that UTF-8 can hold, with the short names of properties."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if not isinstance(value, list | dict):
        return value
    if depth == 0:
        return None
    if isinstance(value, list):
        return [_normalized(item, depth - 1) for item in value]
    found = {_term(_normalized(k, 0)): _normalized(v, depth - 1) for k, v in value.items()}
    # Templates escape a name for HTML, though nothing decodes it in a script.
    if isinstance(name := found.get("name"), str):
        found["name"] = _ENTITY.sub(lambda match: html.unescape(match[0]), name)
    return found


def _members(value: Any) -> Iterator[Object]:
    """The objects of a script, without the lists and graphs that hold them."""
    for item in listed(value):
        if isinstance(item, list):
            yield from _members(item)
        elif isinstance(item, dict):
            if "@graph" not in item or "@type" in item:
                yield {name: part for name, part in item.items() if name != "@graph"}
            yield from _members(item.get("@graph"))


def _within(value: Any) -> Iterator[Object]:
    """An object and all that it holds. In a context or a literal, `@type` names no object."""
    if isinstance(value, list):
        for item in value:
            yield from _within(item)
    elif isinstance(value, dict) and "@value" not in value:
        yield value
        for name, part in value.items():
            if name != "@context":
                yield from _within(part)


def _correct_microdata(document: Document) -> None:
    """Rewrites three common departures from the standard into what their authors mean."""
    referred = {
        name for item in document.select("[itemref]") for name in str(item.attr("itemref")).split()
    }
    # An item may be marked as a property, though no item is around it or refers to it.
    for element in document.select("[itemprop][itemscope]:not([itemscope] *)"):
        if element.attr("id") not in referred:
            del element.attrs["itemprop"]
    # Any element may give its value in `content`, and a name may be the text of a link.
    overridden = "[itemprop][content]:not(meta, [itemscope]), a[itemprop=name]:not([itemscope])"
    for element in document.select(overridden):
        content = element.attr("content") or element.text
        element.insert_before(
            Element("meta", {"itemprop": element.attr("itemprop") or "", "content": content})
        )
        del element.attrs["itemprop"]


def _object_of(item: MicrodataItem, depth: int) -> Object:
    found: Object = {}
    if types := (item.type or "").split():
        found["@type"] = _one_or_all(list(map(_term, types)))
    if item.id:
        found["@id"] = item.id
    for name, values in item.properties.items() if depth > 0 else ():
        texts = dict.fromkeys(" ".join(v.split()) for v in values if isinstance(v, str))
        items = [_object_of(v, depth - 2) for v in values if not isinstance(v, str)]
        found[_term(name)] = _one_or_all([*texts, *items])
    return found
