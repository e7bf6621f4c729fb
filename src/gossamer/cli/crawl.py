"""The commands that crawl."""

import signal
import tempfile
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from gossamer.api.lookup import explain
from gossamer.api.plan import Wishes
from gossamer.api.run import Run, run_crawl
from gossamer.cli import summary
from gossamer.cli.output import command, say, show, show_json
from gossamer.cli.progress import Display
from gossamer.errors import GossamerError, UsageError
from gossamer.inputs.seeds import Seed, seeds_from_arguments, seeds_from_file
from gossamer.settings import Settings, options_of, read_values
from gossamer.table import starting
from gossamer.table.home import Home
from gossamer.units import format_duration, parse_count, plural


def crawl(options: Namespace) -> int:
    known = options_of(Settings)
    given = {name: value for name in known if (value := getattr(options, name)) is not None}
    settings = read_values(given, known)
    if options.config:
        from gossamer.inputs.config import read_config

        settings = read_config(options.config) | settings
    access = (
        options.header or (),
        options.cookies,
        options.auth,
        options.auth_origin,
        options.proxy,
    )
    seeds = read_seeds(options.urls, options.seeds or [])
    return _run(options.home, Wishes(seeds, settings, *access, refresh=options.refresh), options)


def read_seeds(arguments: list[str], files: list[str]) -> list[Seed]:
    for word in arguments:
        if word.lower().endswith((".txt", ".csv", ".tsv", ".list")) and Path(word[:250]).is_file():
            raise UsageError(f"{word} is a file; a list of seeds is given with --seeds")
    seeds = seeds_from_arguments(word for word in arguments if word != "-")
    for name in [*files, *{"-"}.intersection(arguments)]:
        seeds += seeds_from_file(name, say)
    return seeds


def demo(options: Namespace) -> int:
    from gossamer.synthetic import SyntheticWeb

    try:
        sites, pages = parse_count(options.sites), parse_count(options.pages)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if not 0 < sites <= min(pages, 100_000):
        raise UsageError("--sites must be from 1 to 100,000, and no more than --pages")
    home = Home(options.dir or tempfile.mkdtemp(prefix="gossamer-demo-"))
    if home.table_file.exists():
        raise UsageError(f"{home.dir} holds a crawl already; give the demo a new --dir")
    with SyntheticWeb(sites, pages, latency=0.005) as web:
        if not options.quiet:
            say(
                f"Serving {plural(pages, 'made-up page')} on {plural(sites, 'site')}, on this machine only."
            )
        wishes = Wishes(
            seeds_from_arguments(web.seeds), {"delay": 0.0, "per_host": 2}, proxy="none"
        )
        return _run(home, wishes, options)


def _run(home: Home, wishes: Wishes, options: Namespace) -> int:
    with Display(quiet=options.quiet) as display:
        run = run_crawl(home, wishes, display)
    with closing(home.open_table()) as db:
        home = home.settled(db)
        seed = explain(db, starting.first_seeds(db, 100)[0])
        for _ in range(5):
            seed = explain(db, seed.redirects_to) if seed.redirects_to else seed
    if options.json:
        show_json(run.status)
    elif home.engine == "none" and not options.quiet:
        show(f"The crawl is ready. Start workers on any machine with:\n  {command(home, 'worker')}")
    elif not options.quiet:
        _summarise(home, run, seed.url)
    if display.signal:
        return 130 if display.signal == signal.SIGINT else 128 + display.signal
    if not run.status.pages and home.engine != "none":
        raise GossamerError(f"no page could be fetched. {seed.url}: {seed.detail or seed.state}")
    return 0


def _summarise(home: Home, run: Run, seed: str) -> None:
    status = run.status
    show(summary.headline(status))
    rate = (
        f" ({run.captures / run.seconds:,.{0 if run.captures > 10 * run.seconds else 1}f} a second)"
    )
    show(f"  this run  {plural(run.captures, 'capture')} in {format_duration(run.seconds)}{rate}")
    if run.changes:
        show(f"  changes   {', '.join(f'{count:,} {kind}' for kind, count in run.changes.items())}")
    for line in summary.details(status):
        show(line)
    show(
        f"  output    {home.open_store().locate('warc')} and {home.label if home.table else home.table_file}"
    )
    show("Next:")
    if not status.complete:
        is_limited = any("--max-pages" in cause or "--max-bytes" in cause for cause in status.left)
        show(f"  {command(home, 'crawl')}   # goes on{', given a higher limit' * is_limited}")
    if status.pages:
        show(f"  {command(home, 'get', seed)}")
    show(f"  {command(home, 'why', 'URL' if status.pages else seed)}   # for a page that you miss")
