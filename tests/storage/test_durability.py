"""Where fsync stops at the drive's cache, as on macOS, every sync asks for more."""

import errno
import fcntl
import os
from contextlib import closing

import pytest

from gossamer.storage.folder import FolderStore
from gossamer.table.db.sqlite import Sqlite

F_FULLFSYNC = 51


class Piece:
    def blocks(self):
        return [b"a record"]


def synced_by_a_write(folder, monkeypatch, error=None):
    """The inodes that got a full sync, and those that got a plain one."""
    full, plain = set(), set()

    def control(descriptor, command):
        assert command == F_FULLFSYNC
        if error:
            raise OSError(error, os.strerror(error))
        full.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: plain.add(os.fstat(descriptor).st_ino))
    FolderStore(folder).write("warc/a", [Piece()])
    return full, plain


def inodes(folder):
    return {(folder / name).stat().st_ino for name in (".", "warc", "warc/a")}


def test_a_new_file_and_its_folders_get_a_full_sync(tmp_path, monkeypatch):
    assert synced_by_a_write(tmp_path, monkeypatch) == (inodes(tmp_path), set())


def test_a_share_without_full_syncs_gets_plain_ones(tmp_path, monkeypatch):
    assert synced_by_a_write(tmp_path, monkeypatch, errno.ENOTSUP) == (set(), inodes(tmp_path))


def test_a_failed_full_sync_is_not_passed_over(tmp_path, monkeypatch):
    with pytest.raises(OSError, match="Input/output"):
        synced_by_a_write(tmp_path, monkeypatch, errno.EIO)


def test_the_table_asks_for_full_syncs(tmp_path):
    with closing(Sqlite(tmp_path / "table.sqlite")) as db:
        assert db.value("PRAGMA fullfsync") == 1
