"""Finds a site's settings and administration, whose pages show secrets and may create them."""

import re
from collections.abc import Iterable
from itertools import chain

from gossamer.web.rules.scope import Root
from gossamer.web.urls.names import MANUAL, UrlNames
from gossamer.web.urls.parts import authority_of

_SETTINGS = (
    "settings|preferences|prefs|einstellungen|param[eè]tres|r[eé]glages|ajustes|configuraci[oó]n"
    "|impostazioni|instellingen|настройки|设置|設定"
)
_ADMIN = "admin|administration|administrator|control.?panel|back.?office|verwaltung"
# A longer word before `admin` makes a user's name more likely.
_AREA = re.compile(
    rf"(?:[a-z]{{1,12}}[-_: ]?)?(?:{_SETTINGS})|(?:[a-z]{{1,4}}[-_ ]?)?(?:{_ADMIN})(?:[-_ ]?panel)?",
    re.I,
)
_MAY_NAME_AREA = re.compile(f"{_SETTINGS}|{_ADMIN}|%", re.I)  # spares most URLs the whole rule
_ROUTE_PARAMETER = re.compile("(?:.*action|do|op|.*page|view|tab|route|r|module|section)", re.I)
_OF_PEOPLE = re.compile("u|users?|authors?|members?|people|profiles?", re.I)
_LANGUAGE = re.compile("[a-z]{2}(?:[-_][a-z]{2,4})?", re.I)


def names_area(text: str) -> bool:
    return bool(_AREA.fullmatch(text))


def areas_around(url: str) -> set[str]:
    """Names each area that holds the URL, such as `example.org/admin`."""
    if not _MAY_NAME_AREA.search(url):
        return set()
    address, host = UrlNames(url), authority_of(url).removeprefix("www.")
    areas = {
        "/".join([host, *address.names[: index + 1]])
        for index, name in enumerate(address.names)
        if names_area(name) and not _is_something_else(address, index)
    }
    for parameter, value in address.parameters:
        is_route = _ROUTE_PARAMETER.fullmatch(parameter) or (":" in value and parameter == "title")
        if is_route and names_area(value.rpartition("/")[2]):
            areas.add(f"{'/'.join([host, *address.names])}?{parameter}={value}")
    return areas


def areas_of(seeds: Iterable[str], roots: Iterable[Root] = ()) -> set[str]:
    folders = (f"http://{root.authority}{root.directory}" for root in roots)
    return {area for url in chain(seeds, folders) for area in areas_around(url)}


def _is_something_else(address: UrlNames, index: int) -> bool:
    """Whether the name is a person's, or that of an article or chapter about such an area."""
    name, before = address.names[index], address.names[:index]
    if "admin" in name.lower() and before and _OF_PEOPLE.fullmatch(before[-1]):
        return True
    if ":" in name:
        return bool(MANUAL.fullmatch(name.partition(":")[0]))
    is_last = index == len(address.names) - 1
    if address.is_plainly_title(index) or (is_last and "-" in name and address.may_be_title(index)):
        return True
    # Further down, `docs` may be the name of a user's project.
    top = next((outer for outer in before if not _LANGUAGE.fullmatch(outer)), "")
    return bool(MANUAL.fullmatch(top)) and not is_last
