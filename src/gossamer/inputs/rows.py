"""Rows that name a site, as `gossamer sql` prints them or a spreadsheet saves them."""

import csv
import json
from typing import Any

from gossamer.errors import UsageError
from gossamer.inputs.files import read_text

_SITE_COLUMNS = ("site", "domain", "host", "url")
_VALUE_COLUMNS = ("delay", "budget", "max_pages", "priority", "per_host", "region")


def read_site_rows(name: str) -> list[tuple[str, dict[str, Any]]]:
    """JSON lines, CSV with a header, or a plain list. Other columns and empty cells are passed over."""
    lines = [
        line
        for line in read_text(name).splitlines()
        if line.strip(" \t,;-") and not line.startswith(("#", "sep=", "```"))
    ]
    try:
        if lines and lines[0].lstrip().startswith("{"):
            rows = [dict(json.loads(line)) for line in lines]
        else:
            delimiter = max(",;\t", key="".join(lines[:1]).count)
            cells = [
                [cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)
            ]
            header = [cell.lower().replace("-", "_") for cell in cells[0]] if cells else []
            if not set(header).intersection(_SITE_COLUMNS):
                if len(header) > 1:
                    raise ValueError("they need a header, such as site,delay")
                return [(row[0], {}) for row in cells]
            rows = [dict(zip(header, row, strict=True)) for row in cells[1:]]
    except (ValueError, TypeError, csv.Error) as error:
        cause = "a row does not match the header" if "zip()" in str(error) else error
        raise UsageError(f"the rows on stdin cannot be read: {cause}") from None
    return [
        (
            next((str(row[column]) for column in _SITE_COLUMNS if row.get(column)), ""),
            {column: row[column] for column in _VALUE_COLUMNS if row.get(column) not in (None, "")},
        )
        for row in rows
    ]
