"""The commands that make datasets."""

import sys
from argparse import Namespace
from contextlib import closing
from itertools import islice
from pathlib import Path

from gossamer.api import data
from gossamer.cli.job_progress import JobDisplay
from gossamer.cli.output import command, say, show, show_json, show_table
from gossamer.errors import UsageError
from gossamer.jobs import exports
from gossamer.jobs.formats import cell_text, rows_of, write_csv, write_jsonl
from gossamer.jobs.session import Relation
from gossamer.table.home import Home
from gossamer.units import format_size, plural
from gossamer.usercode import Code

_ROWS_ON_A_TERMINAL = 200
_ALIGNED_AT_ONCE = 2000
_NOUNS = {"warc": "capture", "cdxj": "capture", "wacz": "capture", "broken-links": "broken link"}


def sql(options: Namespace) -> None:
    home: Home = options.home
    if options.json and options.csv:
        raise UsageError("give either --json or --csv")
    with closing(home.open_table()) as db:
        with JobDisplay(quiet=options.quiet) as display:
            query = sys.stdin.read() if options.query == "-" else options.query
            result = data.open_session(home, db, display, options.at).query(query)
        if result is not None:
            if options.json or options.csv:
                (write_jsonl if options.json else write_csv)(result, sys.stdout)
            else:
                _show(result)


def _show(result: Relation) -> None:
    rows = ([cell_text(value) for value in row] for row in rows_of(result))
    numeric = [
        any(word in str(kind) for word in ("INT", "DOUBLE", "DECIMAL")) for kind in result.types
    ]
    is_terminal = sys.stdout.isatty()
    show_table(
        result.columns,
        list(islice(rows, _ROWS_ON_A_TERMINAL if is_terminal else _ALIGNED_AT_ONCE)),
        numeric,
    )
    if is_terminal and next(rows, None):
        say(f"Only the first {_ROWS_ON_A_TERMINAL} rows are shown; --csv and --json give all.")
    while not is_terminal and (part := list(islice(rows, _ALIGNED_AT_ONCE))):
        show_table((), part, numeric)


def export(options: Namespace) -> int:
    home: Home = options.home
    choice = exports.Choice(options.where, options.distinct, options.include_opted_out)
    output = Path(options.output).expanduser() if options.output not in (None, "-") else None
    with closing(home.open_table()) as db, JobDisplay(quiet=options.quiet) as display:
        session = data.open_session(home, db, display, options.at)
        done = exports.export(session, options.format, output, choice, json=options.json)
    what = plural(done.written, _NOUNS.get(options.format, "page"))
    if done.path and options.json:
        show_json(done._asdict())
    elif done.path:
        show(f"Wrote {what} to {done.path}")
    elif not options.quiet:
        say(f"{what}.")
    if done.opted_out:
        say(
            f"Left out {plural(done.opted_out, 'page')} that opted out of AI use; --include-opted-out keeps such pages."
        )
    return 0


def map_(options: Namespace) -> None:
    path, colon, function = options.function.rpartition(":")
    if not (colon and function.isidentifier()):
        raise UsageError(f'"{options.function}" is not FILE.py:FUNCTION, such as jobs.py:prices')
    with JobDisplay(quiet=options.quiet) as display:
        result = data.map_pages(
            *(options.home, Code.of_file(path, function), options.name or function, display),
            warcs=options.warc or (),
            checkpoint=options.checkpoint,
            workers=options.workers,
            restart=options.restart,
        )
    if options.json:
        show_json(result._asdict())
        return
    what = plural(result.pages, "new record" if options.warc else "new page")
    again = f", with {result.retries:,} retried and {result.backups:,} backup tasks" * bool(
        result.retries or result.backups
    )
    show(f"Ran {result.name} over {what}{again}.")
    if result.bytes_read:
        show(
            "  read  "
            + ", ".join(
                f"{format_size(size)} ({where})" for where, size in result.bytes_read.items()
            )
        )
    if result.errors:
        show(f"{plural(result.errors, 'page')} failed; the view map_errors lists them:")
        for url, error in result.first_errors.items():
            show(f"  {url}: {error}")
    show(f"Next:\n  {command(options.home, 'sql', f'select * from {result.name}')}")
