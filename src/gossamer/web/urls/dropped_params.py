"""Removes the query parameters that --drop-param names."""

import re
from collections.abc import Collection
from urllib.parse import unquote_plus

# Some programs separate parameters with ";". In a query that has an "&", it is part of a value.
_SEMICOLON_BEFORE_NAME = re.compile(r";(?=[^;=]+=)")


def without_params(url: str, names: Collection[str]) -> str:
    """The other parameters keep their order and their spelling."""
    path, _, query = url.partition("?")
    parameters = _split(query)
    kept = [parameter for parameter in parameters if _name_of(parameter) not in names]
    if len(kept) == len(parameters):
        return url
    query = ("&" if "&" in query else ";").join(filter(None, kept))
    # What is left may have lost its last "&", and then splits differently.
    return without_params(f"{path}?{query}", names) if query else path


def params_among(url: str, names: Collection[str]) -> list[str]:
    """Those of the names that the URL's query has."""
    present = set(map(_name_of, _split(url.partition("?")[2])))
    return [name for name in names if name in present]


def _split(query: str) -> list[str]:
    return query.split("&") if "&" in query else _SEMICOLON_BEFORE_NAME.split(query)


def _name_of(parameter: str) -> str:
    return unquote_plus(parameter.partition("=")[0])
