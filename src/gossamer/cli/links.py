"""The command `check-links`."""

import signal
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gossamer.api.keywords import ACCESS, read_options
from gossamer.api.links import run
from gossamer.api.links.report import Finding, Use
from gossamer.cli.output import show, show_json, until_pipe_closes
from gossamer.cli.progress import Display
from gossamer.log import say, warn
from gossamer.report.status import Progress
from gossamer.settings import LINK_CHECK_SETTINGS, Settings
from gossamer.table import meta
from gossamer.table.database import Database
from gossamer.table.db.sqlite import bind_quickly
from gossamer.units import format_duration, plural

if TYPE_CHECKING:
    from rich.console import RenderableType

_SHOWN_LINKS, _SHOWN_TARGETS = 5, 10


class _Display(Display):
    """Shows progress, without the lines about a crawl that can be resumed."""

    def _announce(self, db: Database, settings: Settings, resumed: bool) -> None:
        self._folder_sites = meta.run_state(db).folder_sites

    def _panel(self, state: Progress) -> "RenderableType":
        busiest = [site for site in state.busiest if site.site not in self._folder_sites]
        return super()._panel(replace(state, busiest=busiest))


def check_links(options: Namespace) -> int:
    bind_quickly()
    began, names = time.monotonic(), (*LINK_CHECK_SETTINGS, *ACCESS, "browser", "config")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    places = [word for word in options.urls if word != "-"]
    lists = [*(options.seeds or ()), *{"-"}.intersection(options.urls)]
    run_options = read_options(map(Path, lists), given, warn)
    if places and not lists:
        run_options.seeds = ()  # as with `crawl`, arguments replace those of a settings file
    with _Display(quiet=options.quiet) as display:
        # From the very start, so that no signal leaves the temporary crawl behind.
        display.stop_on(signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            display.stop_on(signal.SIGHUP)
        report = run.check_links(places, run_options, display)
    broken = [finding for finding in report.findings if finding.result == "broken"]
    unchecked = [finding for finding in report.findings if finding.result != "broken"]
    with until_pipe_closes():
        if options.json:
            for finding in report.findings:
                show_json(finding)
        else:
            _show_broken(broken)
            _show_unchecked(unchecked if not options.quiet or not report.pages else [])
    if display.signal:
        say("The check was stopped, so there may be more.")
        return 128 + display.signal
    if not options.quiet:
        with until_pipe_closes():
            (say if options.json else show)(
                f"{len(broken):,} broken, {len(unchecked):,} could not be checked;"
                f" {plural(report.targets, 'URL')} linked from {plural(report.pages, 'page')},"
                f" in {format_duration(time.monotonic() - began)}."
            )
    if not report.pages:
        say("gossamer: no HTML page could be read, so no link was checked", "error")
    elif report.gaps:
        say("gossamer: the site was not read whole, so it may have more broken links", "error")
    for gap in report.gaps[:_SHOWN_TARGETS]:
        say(f"  {_one_line(gap)}", "error")
    if len(report.gaps) > _SHOWN_TARGETS:
        say(f"  and {plural(len(report.gaps) - _SHOWN_TARGETS, 'more cause')}", "error")
    return 1 if broken or report.gaps or not report.pages else 0


def _show_broken(findings: Sequence[Finding]) -> None:
    if findings:
        show("Broken:\n")
    for finding in findings:
        show(_one_line(finding.url))
        show(f"  {_one_line(_cause(finding))}")
        for use in finding.links[:_SHOWN_LINKS]:
            show(f"    {_place(use, finding)}")
        if len(finding.links) > _SHOWN_LINKS:
            show(f"    and {len(finding.links) - _SHOWN_LINKS:,} more; --json lists all")
        show()


def _show_unchecked(findings: Sequence[Finding]) -> None:
    """These are listed by cause, as one cause often covers very many."""
    by_cause = defaultdict(list)
    for finding in findings:
        # Each host's failure to resolve has the host's name in front.
        is_dns = finding.reason == "dns"
        by_cause[f"DNS: {finding.detail.rpartition(': ')[2]}" if is_dns else finding.detail].append(
            finding
        )
    if findings:
        show("Could not check:\n")
    for cause, group in sorted(by_cause.items()):
        show(_one_line(cause))
        for finding in group[:_SHOWN_TARGETS]:
            show(f"  {_one_line(finding.url)}")
            if finding.links:
                more = f", and {len(finding.links) - 1:,} more" * (len(finding.links) > 1)
                show(f"    {_place(finding.links[0], finding)}{more}")
        if len(group) > _SHOWN_TARGETS:
            show(f"  and {plural(len(group) - _SHOWN_TARGETS, 'more URL')}; --json lists all")
        show()


def _cause(finding: Finding) -> str:
    end = finding.redirects_to
    return f"redirects to {end}: {finding.detail}" if end else finding.detail


def _place(use: Use, finding: Finding) -> str:
    anchor = f'  "{use.anchor}"' if use.anchor else ""
    href = "" if use.href == finding.url else f"  ({use.href})"
    return _one_line(f"in {use.source}{anchor}{href}")


def _one_line(text: str) -> str:
    """A line break in a file's name or an href must not pass for a line of the report."""
    return text.replace("\n", "\\n")
