"""Gives an export its name only once it is complete."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from gossamer import platform
from gossamer.errors import GossamerError, UsageError
from gossamer.jobs.destinations import FOLDER_FORMATS, Destination
from gossamer.jobs.mirror.folder import LIST_OF_FILES, replacing
from gossamer.scratch import temporary_folder
from gossamer.table.crawl_storage import cluster_extra, is_read_only

_UPLOADS_AT_ONCE = 8


def draft_of(
    output: Destination | None, kind: str, scratch: Path, *, is_private: bool
) -> AbstractContextManager[Path | None]:
    """Yields the path to write to. Only the user can read a draft, or a private export on disk."""
    if output is None:
        return nullcontext()
    if output.bucket:
        return _draft_for_s3(output, kind, scratch)
    return _local_draft(output.path, kind, is_private=is_private)


def _folder_is_taken(output: object, kind: str) -> UsageError:
    files = " with files in it" * (kind in FOLDER_FORMATS)
    return UsageError(f"{output} is a folder{files}; name a new one with --output")


@contextmanager
def _local_draft(typed: Path, kind: str, *, is_private: bool) -> Iterator[Path]:
    is_folder = kind in FOLDER_FORMATS
    if typed.is_dir():
        if kind != "mirror" and (not is_folder or any(typed.iterdir())):
            raise _folder_is_taken(typed, kind)
    elif typed.exists() and is_folder:
        raise UsageError(f"{typed} is a file, and `export {kind}` writes a folder")
    elif typed.exists() and not typed.is_file():
        yield typed  # a pipe or a device
        return
    output = typed.resolve()
    _require_writable(output if kind == "mirror" else output.parent)
    if kind == "mirror":
        with replacing(output, is_private=is_private) as draft:
            yield draft
        return
    with temporary_folder(output.parent) as folder:
        yield (draft := _draft_in(folder, typed))
        if is_private:
            platform.keep_from_others(draft)
        if draft.is_dir() and output.is_dir():
            shutil.rmtree(output)
        draft.replace(output)


def _draft_in(folder: Path, output: Path) -> Path:
    """The draft keeps the last two suffixes, which say how to compress it."""
    return folder / f"draft{''.join(output.suffixes[-2:])}"


def _require_writable(folder: Path) -> None:
    if is_read_only(nearest := next(path for path in (folder, *folder.parents) if path.exists())):
        raise GossamerError(f"{nearest} is read-only; name another place with --output")


@contextmanager
def _draft_for_s3(output: Destination, kind: str, scratch: Path) -> Iterator[Path]:
    with cluster_extra():
        from gossamer.storage.s3 import S3Store

    store = S3Store(f"s3://{output.bucket}?{output.options}", flag="--output")
    prefix = "".join(f"{part}/" for part in output.path.parts)
    # The list also shows, before the work is done, whether the bucket can be reached.
    there = {name.removeprefix(prefix): size for name, size in store.sizes(prefix).items()}
    if there and not (kind == "mirror" and LIST_OF_FILES in there):
        raise _folder_is_taken(output, kind)
    with temporary_folder(scratch) as folder:
        draft = _draft_in(folder, output.path)
        if kind == "mirror":
            draft.mkdir()
        yield draft
        if kind not in FOLDER_FORMATS:
            store.upload(prefix[:-1], draft)
            return
        new = {str(path.relative_to(draft)) for path in draft.rglob("*") if path.is_file()}
        old: set[str] = set()
        if there:
            listed = store.read(prefix + LIST_OF_FILES, 0, there[LIST_OF_FILES])
            old = there.keys() & listed.decode(errors="replace").splitlines()
        if others := sorted(new.intersection(there) - old):
            raise UsageError(
                f"{output}/{others[0]} is no part of the mirror, and would be lost; move it away,"
                " or name a new folder with --output"
            )

        def note_files_of_mirror(names: set[str]) -> None:
            if kind == "mirror":
                (folder / "list").write_text("".join(f"{n}\n" for n in sorted(names)), "utf-8")
                store.upload(prefix + LIST_OF_FILES, folder / "list")

        # After an interruption, the files of both mirrors are known as ours.
        note_files_of_mirror(old | new)
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
            list(pool.map(lambda name: store.upload(prefix + name, draft / name), new))
            list(pool.map(lambda name: store.delete(prefix + name), old - new))
        note_files_of_mirror(new)
