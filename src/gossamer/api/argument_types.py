"""Checks the types of the Python API's arguments, so that an error can name the one at fault.

An argument's name means the same in every function, so one table serves them all.
"""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from datetime import datetime, timedelta
from functools import wraps
from numbers import Integral, Number
from typing import Any, NamedTuple, ParamSpec, TypeVar

from gossamer.errors import WrongType

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Type(NamedTuple):
    """What an argument may be, in words and as a test."""

    expected: str
    accepts: Callable[[Any], bool]


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and _is_text(os.fspath(value))


def _is_switch(value: Any) -> bool:
    """A word such as "no" is true to Python, and would do the opposite of what was meant."""
    if _is_text(value):
        return value.lower() in ("true", "yes", "on", "1")
    return getattr(value, "ndim", 0) == 0 and hasattr(value, "__bool__")


def _is_login(value: Any) -> bool:
    return _is_text(value) or (isinstance(value, tuple) and all(map(_is_text, value)))


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())


def _is_parameters(value: Any) -> bool:
    return isinstance(value, Sized) and not (isinstance(value, str | bytes) and value)


def _is_plugin(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_text, value))
    return not isinstance(value, Number | bytes | None)


def _is_headers(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_scalar, [*value, *value.values()]))
    return _one_or_many(_is_text)(value)


def _is_scalar(value: Any) -> bool:
    """Settings are read from their text, so any object with a text of its own will do."""
    if isinstance(value, bytes | bytearray):
        return False
    has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    return has_text or isinstance(value, Number | re.Pattern)


def _is_setting(value: Any) -> bool:
    is_list = isinstance(value, list | tuple | set | frozenset)
    return all(map(_is_scalar, value)) if is_list else value is None or _is_scalar(value)


def _has_text_keys(value: Any) -> bool:
    return isinstance(value, dict) and all(
        _is_text(key) and (not isinstance(item, dict) or _has_text_keys(item))
        for key, item in value.items()
    )


def _one_or_many(accepts: Callable[[Any], bool]) -> Callable[[Any], bool]:
    def accepts_all(value: Any) -> bool:
        is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        return all(map(accepts, value)) if is_many else accepts(value)

    return accepts_all


def _optional(expected: str, accepts: Callable[[Any], bool]) -> _Type:
    """None, False and any empty value stand for an argument that was not given."""
    return _Type(expected, lambda value: accepts(value) or _is_empty(value))


def _is_empty(value: Any) -> bool:
    return (
        isinstance(value, None | int | float | str | bytes | list | tuple | set | dict)
        and not value
    )


def _of(*types: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, types)


def _or_none(expected: str, accepts: Callable[[Any], bool]) -> _Type:
    return _Type(expected, lambda value: value is None or accepts(value))


_TEXT, _PATH = "a string", "a path"
_WHEN = 'a snapshot\'s name, a datetime or a span such as "2h"'
_SWITCHES = (
    *("refresh", "distinct", "include_opted_out", "json", "restart"),
    *("repair", "follow", "orphans", "dry_run"),
)
_OF_A_CRAWL = (
    *("table", "archive", "engine", "config", "refresh", "sites", "plugins", "browser"),
    *("headers", "cookies", "auth", "auth_origin", "proxy", "login", "login_field"),
)
_SETTING = _Type("a string, a number or a list of them", _is_setting)
_TYPES = {
    **dict.fromkeys(("url", "query", "format", "site", "name", "prefix"), _Type(_TEXT, _is_text)),
    **dict.fromkeys(("engine", "auth_origin", "proxy", "login"), _optional(_TEXT, _is_text)),
    **dict.fromkeys(("dir", "config", "output", "browser"), _optional(_PATH, _is_path)),
    **dict.fromkeys(_SWITCHES, _optional("True or False", _is_switch)),
    "where": _optional("a condition in SQL, as a string", _of(str, bool, int)),
    "table": _or_none("a postgresql:// URL in a string", _is_text),
    "archive": _or_none(_PATH, _is_path),
    "target": _Type(_PATH, _is_path),
    "at": _or_none(_WHEN, _of(str, datetime)),
    "since": _optional(_WHEN, _of(str, datetime)),
    "params": _or_none("a list or a dict", _is_parameters),
    "function": _Type(
        'a function, or "FILE.py:FUNCTION"', lambda value: callable(value) or _is_path(value)
    ),
    "warc": _or_none("a path or a list of them", _one_or_many(_is_path)),
    "checkpoint": _or_none("a string or a number of seconds", _is_scalar),
    "workers": _optional("a whole number", _is_whole),
    "chunk_size": _or_none("a whole number", _is_whole),
    "keep": _or_none("a whole number", _is_whole),
    "keep_for": _or_none(
        'a timedelta, seconds or a span such as "30d"', _of(str, Number, timedelta)
    ),
    "headers": _or_none('a dict, or a list of lines such as "Name: value"', _is_headers),
    "login_field": _or_none('a dict, or a list of lines such as "name=value"', _is_headers),
    "cookies": _optional(
        'the path of a cookies.txt file (or give headers={"Cookie": "name=value"})',
        _is_path,
    ),
    "auth": _optional('"USER:PASSWORD" or a tuple of the two', _is_login),
    "sites": _or_none('a dict such as {"example.org": {"delay": 5}}', _has_text_keys),
    "plugins": _or_none(
        "a file's path, a function, an object or a dict with hooks, or a list of them",
        _one_or_many(_is_plugin),
    ),
}


def checked(name: str, value: Any, *, is_setting: bool = False) -> Any:
    """Returns the value, or raises WrongType. An iterator is read, and returned as a list."""
    expected, accepts = _SETTING if is_setting else _TYPES[name]
    if isinstance(value, Iterator):
        value = list(value)
    if not accepts(value):
        raise WrongType.of(name, expected, value)
    return value


def checked_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the keywords of a crawl. Those that are not listed here are settings."""
    return {
        name: checked(name, value, is_setting=name not in _OF_A_CRAWL)
        for name, value in keywords.items()
    }


def checks_types(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Checks a method's arguments when it is called, even if it is a generator."""
    signature = inspect.signature(method)

    @wraps(method)
    def call(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **keywords)
        for name, value in bound.arguments.items():
            if name in _TYPES:
                # A snapshot needs its name, but a job's is optional.
                is_left_out = (
                    name == "name"
                    and signature.parameters[name].default is None
                    and _is_empty(value)
                )
                bound.arguments[name] = value if is_left_out else checked(name, value)
        return method(*bound.args, **bound.kwargs)

    return call
