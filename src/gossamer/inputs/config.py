"""Settings from a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from gossamer.errors import UsageError
from gossamer.inputs.files import read_text
from gossamer.settings import Settings, SiteSettings, options_of, read_values
from gossamer.web.urls.resolve import parse_typed
from gossamer.web.urls.sites import Sites, installed_suffix_list

_SECRET = ("header", "cookies", "auth", "auth_origin", "proxy")


def read_config(name: str) -> tuple[dict[str, Any], list[str]]:
    """Returns the file's settings and the plugins that it names."""
    text = read_text(name)
    for number, line in enumerate(text.split("\n"), 1):
        if "\ufffd" in line.partition("#")[0]:
            raise UsageError(f"{name} line {number} is not in UTF-8")
    try:
        given = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "text needs plain quotes, and a regular expression single ones: '\\.pdf$'"
        raise UsageError(f"{name} is not valid TOML: {error}; {hint}") from None
    for key in given:
        if key.replace("-", "_") in (*_SECRET, "seeds", "dir"):
            raise UsageError(f'{name}: "{key}" is given on the command line only')
    sections = given.pop("sites", None)
    plugins = given.pop("plugin", None) or given.pop("plugins", [])
    values = read_values(given, options_of(Settings), name)
    if not isinstance(plugins := [plugins] if isinstance(plugins, str) else plugins, list):
        raise UsageError(f'{name}: plugin: expected "FILE.py", or a list of them')
    if values.get("ca_file"):
        values["ca_file"] = str(Path(name).parent / Path(values["ca_file"]).expanduser())
    if sections is not None:
        values["sites"] = read_sites(sections, name)
    return values, [
        str(Path(name).parent / item) if item.endswith(".py") else item
        for item in map(str, plugins)
    ]


def read_sites(sections: Any, where: str) -> dict[str, SiteSettings]:
    sites: dict[str, SiteSettings] = {}
    suffixes = Sites(installed_suffix_list())
    for name, section in _flatten(sections, where, ""):
        if (url := parse_typed(name)) is None:
            raise UsageError(f'{where}: "{name}" is not the name of a site')
        site = suffixes.site_of(url.hostname)
        if url.hostname not in (site, f"www.{site}"):
            raise UsageError(
                f'{where}: settings hold for a whole site; write "{site}" for "{name}"'
            )
        if site in sites:
            raise UsageError(f'{where}: "{site}" has two sections')
        sites[site] = SiteSettings(
            **read_values(section, options_of(SiteSettings), f"{where} [{site}]")
        )
    return sites


def _flatten(table: Any, where: str, name: str) -> list[tuple[str, dict[str, Any]]]:
    """TOML reads an unquoted `[sites.example.org]` as tables inside tables."""
    if not isinstance(table, dict):
        raise UsageError(f'{where}: write each site as a section, such as [sites."example.org"]')
    own = {key: value for key, value in table.items() if not isinstance(value, dict)}
    found = [(name, own)] if own else []
    for key in table.keys() - own.keys():
        found += _flatten(table[key], where, f"{name}.{key}" if name else key)
    return found
