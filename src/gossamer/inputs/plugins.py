"""Plugins, from files, entry points and Python objects."""

import os
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

from msgspec.structs import replace

from gossamer.errors import UsageError, WrongType
from gossamer.settings import VIEWS
from gossamer.usercode import Code
from gossamer.worker.hooks.plugins import NAMES, Plugin, hooks_in, view_of

ENTRY_POINTS = "gossamer.plugins"


class LoadedPlugins(NamedTuple):
    """The plugins of a run, and the names of the views that their extractors fill."""

    plugins: list[Plugin]
    views: list[str]
    changes_requests: bool


def load_plugins(given: Iterable[Any], warn: Callable[[str], None]) -> LoadedPlugins:
    """Loads each plugin once here, so that a broken one stops the crawl before it starts."""
    plugins, views, names = {}, set[str](), set[str]()
    for item in given:
        if item == "none":
            continue
        if isinstance(item, int | float | bytes | None):
            raise WrongType.of("plugins", "a path, a function or an object with hooks", item)
        if isinstance(item, str | os.PathLike):
            plugin = _named(os.fspath(item))
            hooks = hooks_in(source := plugin.code.load(), plugin.label)
        else:
            label = getattr(source := item, "__name__", type(item).__name__)
            plugin = Plugin(label, Code.of_object(hooks := hooks_in(item, label)))
        for name in set(dir(source)) - set(hooks):
            if meant := get_close_matches(name, NAMES[:-1], 1, 0.85):
                warn(f"{plugin.label}: {name} is not a hook; did you mean {meant[0]}?")
        if taken := set(VIEWS).intersection(map(view_of, hooks)):
            raise UsageError(
                f"{plugin.label}: {taken.pop()} is a built-in view; give its extractor another name"
            )
        names.update(hooks)
        views.update(filter(None, map(view_of, hooks)))
        plugins[plugin.label, plugin.code.version] = replace(plugin, hooks=tuple(hooks))
    return LoadedPlugins(list(plugins.values()), sorted(views), "change_request" in names)


def _named(name: str) -> Plugin:
    if name.endswith(".py") or "/" in name:
        return Plugin((code := Code.of_file(name)).path, code)
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        known = ", ".join(sorted(installed.names)) or "there are none"
        raise UsageError(
            f'--plugin: "{name}" is neither a .py file nor an installed plugin ({known})'
        )
    return Plugin(name, Code(name=installed[name].attr or "", module=installed[name].module))
