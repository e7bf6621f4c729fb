"""The commands that read a crawl's past."""

import sys
from argparse import Namespace
from contextlib import closing

from gossamer.api import history as past
from gossamer.api import steering
from gossamer.api.prune import prune as prune_versions
from gossamer.cli.output import command, say, show, show_json, show_table
from gossamer.errors import UsageError
from gossamer.table import snapshots
from gossamer.units import format_size, format_time, plural


def history(options: Namespace) -> None:
    with closing(options.home.open_table()) as db:
        visits = past.visits(db, options.url)
    if options.json:
        for visit in visits:
            show_json(visit)
    else:
        rows = [
            (v.time, str(v.status), format_size(v.size), v.digest[:12] + " (revisit)" * v.revisit)
            for v in visits
        ]
        show_table(("time", "status", "size", "body"), rows, (False, True, True))


def diff(options: Namespace) -> None:
    with closing(options.home.open_table()) as db:
        text = past.diff(options.home, db, options.url, options.since, options.at)
    if options.json:
        show_json({"url": options.url, "diff": text})
    elif text:
        show(text)
    else:
        say("Its main text has not changed.")


def changes(options: Namespace) -> None:
    with closing(options.home.open_table()) as db:
        for change in past.changes(db, options.since, follow=options.follow):
            if options.json:
                show_json(change)
            else:
                show(f"{change.cursor:8} {change.time[:19]}Z {change.change:7} {change.url}")
            if options.follow:
                sys.stdout.flush()


def ls(options: Namespace) -> None:
    with closing(options.home.open_table()) as db:
        for listed in steering.urls_under(db, options.prefix):
            if options.json:
                show_json(listed)
            else:
                show(
                    f"{listed.state:7} {listed.status or '':3} {listed.url}"
                    if options.long
                    else listed.url
                )


def snapshot(options: Namespace) -> None:
    with closing(options.home.open_table()) as db:
        if options.delete:
            if not options.name:
                raise UsageError("name the snapshot to delete")
            snapshots.delete(db, options.name)
            say(f"Deleted {options.name}; `gossamer prune` frees what only it needed.")
            return
        for one in (
            [snapshots.take(db, options.name)] if options.name else snapshots.every(db).values()
        ):
            pages, time = one.state.tally.pages, format_time(one.time)
            if options.json:
                show_json(
                    {"name": one.name, "time": time, "pages": pages, "checkpoint": one.checkpoint}
                )
            else:
                show(f"{one.name}: {plural(pages, 'page')} at {time}")


def rollback(options: Namespace) -> None:
    with closing(options.home.open_table()) as db:
        undo = steering.roll_back(options.home, db, options.name)
    if options.json:
        show_json({"name": options.name, "undo": undo})
    else:
        show(
            f"The crawl is as it was at {options.name}. To undo this:\n  {command(options.home, 'rollback', undo)}"
        )


def prune(options: Namespace) -> None:
    with closing(options.home.open_table()) as db:
        done = prune_versions(
            options.home, db, options.keep, options.keep_for, dry_run=options.dry_run
        )
    if options.json:
        show_json(done._asdict())
    else:
        show(
            f"{'Would remove' if done.dry_run else 'Removed'} {plural(done.captures, 'capture')}, {format_size(done.bytes)}."
        )
