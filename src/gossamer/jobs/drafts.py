"""Gives an export its name only once it is complete."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gossamer import platform
from gossamer.errors import GossamerError
from gossamer.jobs.mirror.folder import replacing
from gossamer.table.crawl_storage import is_read_only


@contextmanager
def draft_of(output: Path | None, *, is_mirror: bool, is_private: bool) -> Iterator[Path | None]:
    """Yields the path to write to. Only the user can read a draft, or a private export."""
    if output is None or (output.exists() and not (output.is_file() or output.is_dir())):
        yield output
        return
    output = output.resolve()
    _require_writable(output if is_mirror else output.parent)
    if is_mirror:
        with replacing(output, is_private=is_private) as draft:
            yield draft
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".gossamer-export-", dir=output.parent) as folder:
        yield (draft := Path(folder, output.name))
        if is_private:
            platform.keep_from_others(draft)
        if draft.is_dir() and output.is_dir():
            shutil.rmtree(output)
        draft.replace(output)


def _require_writable(folder: Path) -> None:
    if is_read_only(nearest := next(path for path in (folder, *folder.parents) if path.exists())):
        raise GossamerError(f"{nearest} is read-only; name another place with --output")
