"""Shell completion."""

from argparse import Namespace

import shtab

from gossamer.cli.parser import build_parser

_FILES = ("FILE", "FILE.py", "FILE.py:FUNCTION", "PATH", "GLOB")


def completion(options: Namespace) -> None:
    root = build_parser()
    for parser in root.commands.values():
        for action in parser._actions:
            if action.metavar in _FILES or action.dest == "dir":
                vars(action)["complete"] = shtab.DIRECTORY if action.dest == "dir" else shtab.FILE
    print(shtab.complete(root, options.shell))
