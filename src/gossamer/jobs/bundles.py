"""Captures as one WARC file, as a CDXJ index, and as a WACZ package."""

import hashlib
import json
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa

from gossamer.jobs.formats import rows_of
from gossamer.jobs.session import Relation, Session
from gossamer.storage.cdxj import index_line
from gossamer.storage.records import warcinfo
from gossamer.table.db import meta
from gossamer.table.history import captures
from gossamer.table.history.captures import StoredCapture
from gossamer.table.history.reader import CaptureReader
from gossamer.units import format_time
from gossamer.version import VERSION

_WARC_IN_WACZ = "data.warc.gz"


def stored_captures(session: Session, ids: Relation) -> Iterator[StoredCapture]:
    rows = rows_of(ids)
    while part := [row[0] for row in islice(rows, 500)]:
        yield from captures.by_id(session.db, part)


def write_warc(
    session: Session, chosen: Iterable[StoredCapture], out: IO[bytes], name: str
) -> Iterator[str]:
    """Copies records unchanged, and yields the index line of each."""
    first = warcinfo(name, meta.settings(session.db).agent)
    out.writelines(first.blocks())
    offset, reader = first.size, CaptureReader(session.storage)
    for stored in chosen:
        offset += out.write(reader.read(stored, with_request=True))
        yield index_line(stored.capture, name, offset - stored.capture.length)


def sorted_lines(lines: Iterable[str], spill: Path) -> Iterator[str]:
    """Sorts lines in byte order, using the disk if there are many."""
    with (
        tempfile.TemporaryDirectory(dir=spill) as folder,
        duckdb.connect(config={"temp_directory": folder}) as sql,
    ):
        sql.execute("CREATE TABLE lines (line VARCHAR)")
        remaining = iter(lines)
        while part := list(islice(remaining, 50_000)):
            sql.from_arrow(pa.table({"line": part})).insert_into("lines")
        for (line,) in rows_of(sql.sql("SELECT line || chr(10) FROM lines ORDER BY 1")):
            yield line


def write_wacz(
    session: Session, chosen: Iterable[StoredCapture], pages: Relation, path: Path
) -> int:
    """`pages` has the URL, time and title of each page that a viewer should list."""
    count = 0
    with zipfile.ZipFile(path, "w") as package:
        with tempfile.TemporaryFile("w+", dir=session.storage.cache) as index:
            with package.open(f"archive/{_WARC_IN_WACZ}", "w", force_zip64=True) as warc:
                index.writelines(
                    sorted_lines(
                        write_warc(session, chosen, warc, _WARC_IN_WACZ), session.storage.cache
                    )
                )
            index.seek(0)
            with package.open("indexes/index.cdx", "w", force_zip64=True) as member:
                for line in index:
                    member.write(line.encode())
                    count += 1
        with package.open("pages/pages.jsonl", "w", force_zip64=True) as member:
            member.write(_line({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}))
            for number, (url, moment, title) in enumerate(rows_of(pages)):
                entry = {"id": str(number), "url": url, "ts": format_time(moment.timestamp())}
                member.write(_line(entry | {"title": title or url}))
        description = _line(
            {
                "profile": "data-package",
                "wacz_version": "1.1.1",
                "software": f"Gossamer {VERSION}",
                "created": format_time(time.time()),
                "resources": [_resource(package, entry) for entry in package.infolist()],
            }
        )
        package.writestr("datapackage.json", description)
        digest = f"sha256:{hashlib.sha256(description).hexdigest()}"
        package.writestr(
            "datapackage-digest.json", _line({"path": "datapackage.json", "hash": digest})
        )
    return count


def _line(value: dict[str, Any]) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _resource(package: zipfile.ZipFile, entry: zipfile.ZipInfo) -> dict[str, Any]:
    digest = hashlib.sha256()
    with package.open(entry) as member:
        while block := member.read(1 << 20):
            digest.update(block)
    name = entry.filename.rpartition("/")[2]
    return {
        "name": name,
        "path": entry.filename,
        "hash": f"sha256:{digest.hexdigest()}",
        "bytes": entry.file_size,
    }
