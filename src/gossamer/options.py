"""Reads settings from the text of flags, settings files and keywords."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, get_type_hints

from gossamer.errors import UsageError


class Option(NamedTuple):
    """How a setting is read from text. A switch has no parser."""

    help: str
    metavar: str = ""
    parse: Callable[[str], Any] | None = None
    repeats: bool = False


def options_of(kind: type) -> dict[str, Option]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: h.__metadata__[0] for name, h in hints.items() if hasattr(h, "__metadata__")}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def suggestion(word: str, choices: Iterable[str]) -> str:
    import difflib

    return f'did you mean "{difflib.get_close_matches(word, list(choices), 1, cutoff=0)[0]}"?'


def read_values(
    given: Mapping[str, Any], options: Mapping[str, Option], where: str = ""
) -> dict[str, Any]:
    """Checks and converts values as they were typed. `where` names their file, if there is one."""
    values: dict[str, Any] = {}
    for key, value in given.items():
        name = key.strip().lstrip("-").lower().replace("-", "_")
        if name not in options:
            raise UsageError(f'{where}: unknown setting "{key}"; {suggestion(name, options)}')
        if name in values:
            raise UsageError(f'{where}: "{name}" is set twice')
        try:
            values[name] = _read_value(value, options[name])
        except ValueError as error:
            label = f"{where}: {key}" if where else flag(name)
            raise UsageError(f"{label}: {error}") from None
    return values


def _read_value(value: Any, option: Option) -> Any:
    if option.parse is None:
        if str(value).lower() not in ("true", "false"):
            raise ValueError(f'"{value}" is neither true nor false')
        return str(value).lower() == "true"
    items = value if option.repeats and isinstance(value, list | tuple) else [value]
    if any(isinstance(item, list | tuple | dict | bool) for item in items):
        raise ValueError(f"expected {option.metavar}: {option.help}")
    if option.repeats:
        return tuple(option.parse(str(item)) for item in items if item != "")
    # Python writes 0.00001 as 1e-05, and 1e6 as 1000000.0.
    return option.parse(
        f"{value:.9f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)
    )
