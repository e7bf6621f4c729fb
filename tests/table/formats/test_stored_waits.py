"""Format 1 stored any Retry-After, and format 2 kept it."""

import sqlite3
import time
from contextlib import closing

import pytest
from support import released

import gossamer as api


@pytest.mark.parametrize(("hours", "is_kept"), [(24, True), (100_000, False)])
def test_the_upgrade_drops_a_wait_of_years(tmp_path, hours, is_kept):
    released.unpack(2, tmp_path)
    until = time.time() + hours * 3600
    with closing(sqlite3.connect(tmp_path / "table.sqlite")) as db, db:
        db.execute("UPDATE hosts SET not_before = ?", [until])
    api.open(tmp_path)
    with closing(sqlite3.connect(tmp_path / "table.sqlite")) as db:
        assert set(db.execute("SELECT not_before FROM hosts")) == {(until if is_kept else 0,)}
