"""The types of arguments. argparse puts a function's name into its error message."""

from argparse import ArgumentParser
from collections.abc import Callable

from gossamer.units import parse_count, parse_duration

# Adds a command, given its name, its handler, a summary and an example.
Add = Callable[[str, str, str, str], ArgumentParser]


def port(text: str) -> int:
    if (number := parse_count(text)) > 65535:
        raise ValueError(text)
    return number


def count(text: str) -> int:
    if not (number := parse_count(text)):
        raise ValueError(text)
    return number


def duration(text: str) -> float:
    return parse_duration(text)
