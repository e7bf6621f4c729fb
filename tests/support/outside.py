"""Data that is not part of the project. A test skips where its data is absent."""

import os
import shutil
from pathlib import Path

import pytest

MANUALS = (
    "python3.11/html",
    "postgresql-doc-15/html",
    "sqlite3",
    "python-django-doc/html",
    "debian-handbook/html/ja-JP",
)


def conformance_set(name):
    folder = Path(__file__).parents[3] / "shared" / "data" / name
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


def manual(name):
    folder = Path("/usr/share/doc", name)
    if not (folder / "index.html").exists():
        pytest.skip(f"Debian's manual in {folder} is not installed")
    return folder


def program(name):
    tools = Path(__file__).parents[2] / ".tools"
    folders = [
        tools / "bin",
        tools / "seaweedfs" / "bin",
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    if not (found := shutil.which(name, path=path)):
        pytest.skip(f"{name} is not installed; .ci/run installs it")
    return found
