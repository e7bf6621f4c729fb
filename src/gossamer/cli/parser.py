"""Every command and flag."""

import argparse
import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from gossamer import log
from gossamer.cli.output import show
from gossamer.log import say
from gossamer.settings import (
    DASHBOARD_PORT,
    ENGINES,
    EXPORT_FORMATS,
    Settings,
    flag,
    options_of,
    place_name,
    suggestion,
)
from gossamer.units import format_duration, format_size, parse_count, parse_duration
from gossamer.version import VERSION


class Parser(argparse.ArgumentParser):
    """An argument parser that suggests the nearest flag for a typo, and locates the crawl."""

    def __init__(self, **options: Any) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=layout, **options)
        self.commands: dict[str, Parser] = {}

    def error(self, message: str) -> NoReturn:
        say(f"{self.prog}: {message}\nTry `{self.prog} --help`.")
        raise SystemExit(2)

    def parse(self, arguments: Sequence[str] | None) -> argparse.Namespace:
        options, rest = self.parse_known_args(arguments)
        if options.command is None:
            self.print_help()
            raise SystemExit(2)
        parser = self.commands[options.command]
        for word in rest:
            if word.startswith("-") and word != "-":
                name = word.partition("=")[0]
                parser.error(f"unknown flag {name}; {suggestion(name, parser.flags())}")
        # argparse takes only the first group of positional arguments, but URLs may follow a flag
        # too.
        if rest and not hasattr(options, "urls"):
            parser.error(f"unexpected argument {rest[0]}")
        if rest:
            options.urls += rest
        from gossamer.api.handle import Crawl
        from gossamer.table.crawl_storage import CrawlStorage

        options.storage = CrawlStorage.of(
            options.dir, options.table, options.archive, getattr(options, "engine", None)
        )
        options.crawl = Crawl(options.storage)
        if getattr(options, "log_json", False):
            os.environ[log.VARIABLE] = "json"
        return options

    def flags(self) -> list[str]:
        return [name for name in self._option_string_actions if name.startswith("--")]


Add = Callable[[str, str, str, str], Parser]


class _Version(argparse.Action):
    """The --version action, which also says whether the link scanner is compiled."""

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        from gossamer.web.html.parse import SCANNER_COMPILED

        show(
            f"gossamer {VERSION} ({'compiled link scanner' if SCANNER_COMPILED else 'DOM parser only'})"
        )
        raise SystemExit(0)


def build_parser() -> Parser:
    root = Parser(
        prog="gossamer",
        description="A fast, polite web crawler.",
        epilog="example:\n  gossamer crawl https://docs.python.org/3/",
    )
    root.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = root.add_subparsers(dest="command", metavar="COMMAND", title="commands")

    def add(name: str, handler: str, summary: str, example: str) -> Parser:
        parser = root.commands[name] = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  gossamer {name} {example}",
        )
        parser.set_defaults(handler=handler)
        parser.add_argument("--dir", help="the crawl's folder (default: ./crawl, or $GOSSAMER_DIR)")
        parser.add_argument(
            "--table", metavar="URL", help="a cluster's PostgreSQL (or $GOSSAMER_TABLE)"
        )
        parser.add_argument(
            "--archive",
            metavar="URL",
            help="its s3:// prefix or shared folder (or $GOSSAMER_ARCHIVE)",
        )
        parser.add_argument("--json", action="store_true", help="print JSON")
        return parser

    _crawl_flags(
        add(
            "crawl",
            "crawl:crawl",
            "start or resume a crawl",
            "https://docs.python.org/3/ --max-pages 500",
        )
    )
    add("status", "inspect:status", "show how a crawl stands, and what it waits for", "--json")
    get = add(
        "get", "inspect:get", "print a page's decoded body", "https://example.org/ > page.html"
    )
    get.add_argument("url")
    get.add_argument("--at", metavar="WHEN", help="as of a snapshot or a time")
    get.add_argument("--headers", action="store_true", help="print the response's head instead")
    get.add_argument(
        "--served", action="store_true", help="print a rendered page as the server sent it"
    )
    add(
        "why", "inspect:why", "say what happened to a URL", "https://example.org/missing"
    ).add_argument("url")
    add(
        "failures",
        "inspect:failures",
        "list what failed, why, and which page links to it",
        "--json",
    )
    add(
        "check",
        "check:check",
        "verify that every capture is readable and matches its digest",
        "--repair",
    ).add_argument(
        "--repair",
        action="store_true",
        help="queue lost pages again, and take in sound records that the table does not know",
    )
    _data_commands(add)
    _history_commands(add)
    _steering_commands(add)
    _cluster_commands(add)
    for name in ("crawl", "map", "sql", "export"):
        root.commands[name].add_argument(
            "--engine",
            choices=ENGINES,
            help="what starts the processes (default: local, or $GOSSAMER_ENGINE)",
        )
    dashboard = add(
        "dashboard",
        "dashboard:dashboard",
        "serve a live page about the crawl, and /metrics",
        "--port 8765",
    )
    shell = add(
        "completion",
        "completion:completion",
        "print a script for shell completion",
        "bash > ~/.local/share/bash-completion/completions/gossamer",
    )
    shell.add_argument("shell", choices=("bash", "zsh", "tcsh"))
    demo = add("demo", "crawl:demo", "crawl a built-in synthetic web, offline", "--sites 50")
    demo.add_argument("--sites", default="20", metavar="N", help="how many sites (default: 20)")
    demo.add_argument("--pages", default="3000", metavar="N", help="pages in all (default: 3000)")
    demo.add_argument("--quiet", action="store_true", help="print only errors")
    for parser in (root.commands["crawl"], demo, dashboard):
        group = parser.add_argument_group("dashboard")
        if parser is not dashboard:
            group.add_argument(
                "--dashboard", action="store_true", help="serve the dashboard meanwhile"
            )
        group.add_argument(
            "--port",
            type=port,
            metavar="N",
            help=f"its port; 0 picks a free one (default: {DASHBOARD_PORT})",
        )
        group.add_argument(
            "--host",
            default="127.0.0.1",
            metavar="ADDRESS",
            help="where it listens; any but loopback needs a token",
        )
        group.add_argument(
            "--token", metavar="TEXT", help="default: $GOSSAMER_TOKEN, or a random one"
        )
    return root


def port(text: str) -> int:
    if (number := parse_count(text)) > 65535:
        raise ValueError(text)
    return number


def _crawl_flags(parser: Parser) -> None:
    parser.usage = "gossamer crawl [URL...] [--seeds FILE] [options]"
    parser.add_argument(
        "urls", nargs="*", metavar="URL", help="seeds; with none, the crawl resumes"
    )
    parser.add_argument(
        "--seeds", action="append", metavar="FILE", help="a list or CSV of seeds; - is stdin"
    )
    parser.add_argument(
        "--refresh", action="store_true", help="check every known page once, and follow what is new"
    )
    parser.add_argument(
        "--strict", action="store_true", help="exit 3 if the crawl ends incomplete or doubtful"
    )
    parser.add_argument(
        "--config", metavar="FILE", help="seeds and settings in TOML, which flags override"
    )
    parser.add_argument("--quiet", action="store_true", help="print only errors")
    settings, defaults = parser.add_argument_group("settings, kept for the next run"), Settings()
    for name, option in options_of(Settings).items():
        default = getattr(defaults, name)
        if default and option.metavar in ("TIME", "SIZE"):
            default = (format_duration if option.metavar == "TIME" else format_size)(default)
        text = option.help + (
            f" (default: {'on' if default is True else default})" if default else ""
        )
        if option.parse is None:
            settings.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=text)
        else:
            action = "append" if option.repeats else "store"
            settings.add_argument(flag(name), action=action, metavar=option.metavar, help=text)
    _worker_flags(parser)


def _worker_flags(parser: Parser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        dest="plugins",
        metavar="FILE.py",
        help="load hooks from a file, or an installed plugin by name",
    )
    parser.add_argument(
        "--browser", metavar="PATH", help="the Chromium or Chrome for --render (default: find one)"
    )
    parser.add_argument(
        "--log-json",
        action="store_true",
        help="write messages, progress and each fetch to stderr as JSON",
    )
    access = parser.add_argument_group("access; credentials are never stored")
    access.add_argument(
        "--header", action="append", dest="headers", metavar="LINE", help='send "Name: value"'
    )
    access.add_argument(
        "--cookies", metavar="FILE", help="send cookies from a Netscape cookies.txt"
    )
    access.add_argument("--auth", metavar="USER:PASSWORD", help="log in with basic authentication")
    access.add_argument("--login", metavar="URL", help="log in with the form on this page")
    access.add_argument(
        "--login-field",
        action="append",
        metavar="NAME=VALUE",
        help="fill in a field of that form; NAME=@ENV_NAME reads the environment",
    )
    access.add_argument(
        "--auth-origin",
        metavar="URL",
        help="the origin that gets the credentials (default: the seed's)",
    )
    access.add_argument(
        "--proxy",
        metavar="URL",
        help="an http:// or socks5:// proxy, or none (default: $https_proxy and so on)",
    )


def count(text: str) -> int:
    if not (number := parse_count(text)):
        raise ValueError(text)
    return number


def _data_commands(add: Add) -> None:
    sql = add(
        "sql",
        "data:sql",
        "query pages, captures, links, urls and sites with DuckDB",
        '"select url, title from pages"',
    )
    sql.add_argument("query", help="- reads it from stdin")
    sql.add_argument("--csv", action="store_true", help="print CSV")
    export = add(
        "export",
        "data:export",
        "write a dataset or an archive",
        """jsonl --where "language = 'en'" > pages.jsonl""",
    )
    export.add_argument("format", choices=EXPORT_FORMATS)
    export.add_argument(
        "-o", "--output", metavar="PATH", help="default: stdout for lines, else DIR/export/"
    )
    export.add_argument("--where", metavar="SQL", help="only the rows for which this holds")
    export.add_argument("--distinct", action="store_true", help="leave out near-duplicates")
    export.add_argument(
        "--include-opted-out", action="store_true", help="keep pages that opted out of AI use"
    )
    job = add(
        "map",
        "data:map_",
        "run a function over every page; its rows become a view",
        "jobs.py:prices",
    )
    job.add_argument("function", metavar="FILE.py:FUNCTION")
    job.add_argument("--name", help="of the view (default: the function's)")
    job.add_argument(
        "--warc",
        action="extend",
        nargs="+",
        metavar="GLOB",
        help="read these WARC files instead of the crawl",
    )
    job.add_argument(
        "--checkpoint", metavar="WHEN", help="none, half, quarter or seconds (default: 5)"
    )
    job.add_argument("--workers", type=count, metavar="N", help="processes (default: one a core)")
    job.add_argument("--restart", action="store_true", help="drop the results so far")
    for parser in (sql, export):
        parser.add_argument("--at", metavar="WHEN", help="as of a snapshot or a time")
    for parser in (sql, export, job):
        parser.add_argument("--quiet", action="store_true", help="show no progress")


def duration(text: str) -> float:
    return parse_duration(text)


def _history_commands(add: Add) -> None:
    add("history", "history:history", "list a URL's captures", "https://example.org/").add_argument(
        "url"
    )
    diff = add(
        "diff",
        "history:diff",
        "show how a page's text has changed",
        "https://example.org/ --since 7d",
    )
    diff.add_argument("url")
    diff.add_argument(
        "--since", metavar="WHEN", help="a snapshot or a time (default: its last change)"
    )
    diff.add_argument("--at", metavar="WHEN", help="a snapshot or a time (default: now)")
    changes = add(
        "changes",
        "history:changes",
        "list new, changed and gone pages",
        "--since monday --follow --json",
    )
    changes.add_argument("--since", metavar="WHEN", help="a snapshot, a time or a cursor")
    changes.add_argument("--follow", action="store_true", help="wait for more")
    ls = add(
        "ls",
        "history:ls",
        "list the URLs under a suffix, domain, host or path",
        "docs.python.org/3/library/",
    )
    ls.add_argument("prefix", nargs="?", default="")
    ls.add_argument("-l", "--long", action="store_true", help="with each one's state and status")
    snapshot = add(
        "snapshot",
        "history:snapshot",
        "name the crawl's present state, or list the names",
        "monday",
    )
    snapshot.add_argument("name", nargs="?")
    snapshot.add_argument("--delete", action="store_true", help="remove the snapshot instead")
    add("rollback", "history:rollback", "put the crawl back to a snapshot", "monday").add_argument(
        "name"
    )
    prune = add("prune", "history:prune", "free the space of old versions", "--keep 3 --dry-run")
    prune.add_argument("--keep", type=count, metavar="N", help="keep each URL's last N versions")
    prune.add_argument(
        "--keep-for",
        type=duration,
        metavar="TIME",
        help="keep all that was current within this time",
    )
    prune.add_argument("--orphans", action="store_true", help="also delete the *.orphan files")
    prune.add_argument("--dry-run", action="store_true", help="only say what would go")


def _steering_commands(add: Add) -> None:
    seeds = add(
        "add", "steering:add", "add seeds, also to a running crawl", "https://example.org/new/"
    )
    seeds.add_argument("urls", nargs="*", metavar="URL", help="with none, rows are read from stdin")
    seeds.add_argument("--seeds", action="append", metavar="FILE", help="a list or CSV of seeds")
    site = add(
        "site", "steering:site", "pause, resume, block or set a site", "set example.org --delay 5"
    )
    site.add_argument("action", choices=("pause", "resume", "block", "set"))
    site.add_argument("urls", nargs="*", metavar="SITE", help="with none, rows are read from stdin")
    site.add_argument("--delay", metavar="S", help="its own delay; none goes back to the crawl's")
    site.add_argument("--budget", "--max-pages", metavar="N", help="its most pages")
    site.add_argument("--priority", metavar="X", help="its weight among sites (default: 1)")
    site.add_argument("--per-host", metavar="N", help="its requests to one host at a time")
    site.add_argument("--region", metavar="R", help="pin it to a region; none unpins it")


def _cluster_commands(add: Add) -> None:
    worker = add(
        "worker",
        "cluster:worker",
        "join a cluster's crawl until it is finished",
        "--table postgresql://db/crawl --region eu",
    )
    worker.add_argument(
        "--region", type=place_name, default="default", metavar="R", help="where it is"
    )
    worker.add_argument("--rack", type=place_name, metavar="K", help="where in the region it is")
    worker.add_argument(
        "--bind", default="", metavar="ADDRESS", help="fetch from this local address"
    )
    worker.add_argument("--connections", type=count, metavar="N", help="its requests in flight")
    worker.add_argument("--quiet", action="store_true", help="print only errors")
    _worker_flags(worker)
    add(
        "cluster", "cluster:cluster", "show regions, workers, their load and recent moves", "--json"
    )
    shard = add(
        "shard",
        "shards:shard",
        "spread a cluster's table over several databases",
        "add postgresql://db2/crawl --region eu",
    )
    shard.add_argument("action", choices=("add", "list", "move"))
    shard.add_argument(
        "urls",
        nargs="*",
        metavar="WHAT",
        help="for add, an empty database's URL; for move, a group or a site, and then a shard",
    )
    shard.add_argument("--region", type=place_name, metavar="R", help="where the new shard is")
    copy = add(
        "copy",
        "cluster:copy",
        "copy a crawl between a folder and a cluster",
        "crawl postgresql://db/crawl --archive s3://bucket/crawl",
    )
    copy.add_argument("source", help="a folder or a table's URL")
    copy.add_argument(
        "target", help="the same; --archive is where a cluster's copy keeps its files"
    )
