"""The folder of a mirror. A new mirror replaces an earlier one, and never another file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gossamer import platform, scratch
from gossamer.errors import UsageError

LIST_OF_FILES = ".gossamer-mirror"  # names the files that were written
_FROM_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")


@contextmanager
def replacing(folder: Path, *, is_private: bool) -> Iterator[Path]:
    """Yields an empty draft, whose files go to `folder` once they are complete.

    The draft is inside the folder, which may be a mount point or the only place that is writable.
    """
    is_new = not folder.exists()
    try:
        with scratch.temporary_folder(folder) as work:
            old = _listed(folder)
            _refuse_other_files(folder, _top_names(old), old)
            (draft := work / "new").mkdir()
            yield draft
            _swap(folder, draft, old, is_private=is_private)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # only if it is empty


def _swap(folder: Path, draft: Path, old: set[str], *, is_private: bool) -> None:
    work, new = draft.parent, set(_files_in(draft, _names_in(draft)))
    _refuse_other_files(folder, names := _top_names(old | new), old)
    # After an interruption, the files of both mirrors are known as ours.
    _write_list(folder, work, old | new, is_private=is_private)
    (work / "old").mkdir()
    for name in names:
        with suppress(FileNotFoundError):
            (folder / name).rename(work / "old" / name)
    for name in _top_names(new):
        if is_private:
            platform.keep_from_others(draft / name)
        (draft / name).rename(folder / name)
    _write_list(folder, work, new, is_private=is_private)


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()}


def _listed(folder: Path) -> set[str]:
    if not (folder / LIST_OF_FILES).is_file():
        names = _names_in(folder).difference(_FROM_FILE_MANAGERS)
        if not all(name.startswith(scratch.PREFIX) for name in names):
            raise UsageError(
                f"{folder} is a folder with files in it, and no mirror; name a new one with --output"
            )
        return set()
    # Only names that are in the folder count, so an edited list cannot lead out of it.
    present = _names_in(folder)
    lines = (folder / LIST_OF_FILES).read_text("utf-8", "replace").splitlines()
    return {line for line in lines if line.partition("/")[0] in present}


def _write_list(folder: Path, work: Path, paths: set[str], *, is_private: bool) -> None:
    (work / LIST_OF_FILES).write_text("".join(f"{path}\n" for path in sorted(paths)), "utf-8")
    if is_private:
        platform.keep_from_others(work / LIST_OF_FILES)
    (work / LIST_OF_FILES).replace(folder / LIST_OF_FILES)


def _top_names(paths: set[str]) -> set[str]:
    return {path.partition("/")[0] for path in paths}


def _files_in(folder: Path, paths: Iterable[str]) -> Iterator[str]:
    """A symbolic link counts as a file, and is not followed."""
    for path in paths:
        if (folder / path).is_dir() and not (folder / path).is_symlink():
            yield from _files_in(folder, [f"{path}/{name}" for name in _names_in(folder / path)])
        elif os.path.lexists(folder / path):
            yield path


def _refuse_other_files(folder: Path, names: set[str], ours: set[str]) -> None:
    for path in _files_in(folder, sorted(names)):
        if path not in ours and path.rpartition("/")[2] not in _FROM_FILE_MANAGERS:
            raise UsageError(
                f"{folder / path} is no part of the mirror, and would be lost; move it away,"
                " or name a new folder with --output"
            )
