"""Settings from a TOML file."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from gossamer.errors import UsageError
from gossamer.inputs.files import read_text
from gossamer.inputs.seeds import LIST_SUFFIXES, parse_seed, quoted
from gossamer.options import options_of, read_values
from gossamer.settings import Settings, SiteSettings
from gossamer.web.urls.resolve import parse_typed
from gossamer.web.urls.sites import Sites, installed_suffix_list

_SECRET = ("header", "cookies", "auth", "auth_origin", "proxy", "login", "login_field")


def read_config(name: str) -> tuple[dict[str, Any], list[str]]:
    """Returns the file's settings and the plugins that it names.

    Among the settings, `seeds` is a list of URLs and of the paths of seed lists, and `browser`
    is a path.
    """
    text = read_text(name)
    if text.lstrip().startswith("```"):  # it was copied with its Markdown fence
        text = re.sub(r"(?m)^ *```.*", "", text)
    for number, line in enumerate(text.split("\n"), 1):
        if "\ufffd" in line.partition("#")[0]:
            raise UsageError(f"{name} line {number} is not in UTF-8")
    try:
        given = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "text needs plain quotes, and a regular expression single ones: '\\.pdf$'"
        hint = "it has no-break spaces, which must be plain ones" if "\xa0" in text else hint
        raise UsageError(f"{name} is not valid TOML: {error}; {hint}") from None
    for key in given:
        if key.replace("-", "_") in (*_SECRET, "dir"):
            raise UsageError(f'{name}: "{key}" is given on the command line only')
    sections = given.pop("sites", None)
    seeds = [given.pop(key) for key in list(given) if key.strip(" -").lower() in ("seeds", "seed")]
    plugins = given.pop("plugin", None) or given.pop("plugins", [])
    if not isinstance(browser := given.pop("browser", ""), str):
        raise UsageError(f'{name}: browser: expected "PATH"')
    values = read_values(given, options_of(Settings), name)
    if not isinstance(plugins := [plugins] if isinstance(plugins, str) else plugins, list):
        raise UsageError(f'{name}: plugin: expected "FILE.py", or a list of them')
    if values.get("ca_file"):
        values["ca_file"] = str(Path(name).parent / Path(values["ca_file"]).expanduser())
    if browser:  # a bare name is looked for on the PATH
        beside = Path(name).absolute().parent / Path(browser).expanduser()
        values["browser"] = str(beside) if "/" in browser else browser
    if seeds:
        values["seeds"] = [seed for value in seeds for seed in _read_seeds(value, name)]
    if sections is not None:
        values["sites"] = read_sites(sections, name)
    return values, [
        str(Path(name).parent / item) if item.endswith(".py") else item
        for item in map(str, plugins)
    ]


def _read_seeds(value: Any, name: str) -> list[str | Path]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise UsageError(f'{name}: seeds: expected "URL" or "FILE", or a list of them')
    lines = (line.strip() for item in items for line in item.splitlines())
    return [_url_or_list(line, name) for line in lines if line]


def _url_or_list(text: str, name: str) -> str | Path:
    """A list's path is relative to the settings file."""
    folder = Path(name).expanduser().absolute().parent
    if "://" not in text:
        with suppress(OSError, RuntimeError):
            if (path := folder / Path(text).expanduser()).is_file():
                return path
        is_a_list = "/" not in text and text.lower().endswith(LIST_SUFFIXES)
        if is_a_list or parse_typed(text) is None:
            raise UsageError(
                f"{name}: seeds: {quoted(text)} is neither an http(s) URL nor a file in {folder}"
            )
    try:
        parse_seed(text, trusted=True)
    except ValueError as error:
        raise UsageError(f"{name}: seeds: {quoted(text)} {error}") from None
    return text


def read_sites(sections: Any, where: str) -> dict[str, SiteSettings]:
    sites: dict[str, SiteSettings] = {}
    suffixes = Sites(installed_suffix_list())
    for name, section in _flatten(sections, where, ""):
        if "seeds" in section:
            raise UsageError(f'{where}: "seeds" belongs at the top, above the first section')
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
