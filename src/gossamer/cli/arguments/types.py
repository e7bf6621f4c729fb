"""The types of arguments. argparse puts a function's name into its error message."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable

# Adds a command, given its name, its handler, a summary and an example.
from gossamer.settings import memory_size
from gossamer.units import parse_count, parse_duration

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


def memory(text: str) -> int:
    try:
        return memory_size(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
