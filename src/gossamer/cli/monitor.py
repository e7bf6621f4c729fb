"""`changes --diff` and `--exit-code`: a report that cron can mail. No change prints nothing."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from gossamer.api.diffs import PageDiff
from gossamer.cli.output import show, show_json, until_pipe_closes
from gossamer.errors import GossamerError, UsageError, describe
from gossamer.log import say
from gossamer.units import plural

_SHOWN_LINES = {"new": 15, "changed": 200, "gone": 15, "response": 15}


def report(options: Namespace) -> int:
    if options.follow:
        raise UsageError("--follow never ends, so it goes with neither --diff nor --exit-code")
    counts: Counter[str] = Counter()
    try:
        with until_pipe_closes():
            _show_changes(options, counts)
    except (GossamerError, OSError) as error:
        if not options.exit_code:
            raise
        say(f"gossamer: {describe(error)}", "error")
        return 2  # as in diff(1), since 1 stands for a change
    return 1 if counts and options.exit_code else 0


def _show_changes(options: Namespace, counts: Counter[str]) -> None:
    """Counts each page before it is shown, as the pipe may close."""
    first_with: dict[int, str] = {}
    for page in options.crawl.diffs(options.since):
        counts[page.change] += 1
        if options.json:
            show_json(page)
            continue
        show(f"{page.change:7} {page.url}")
        if options.diff and page.diff:
            # A new menu or footer is the same edit on every page.
            first = first_with.setdefault(hash(tuple(_edits(page))), page.url)
            is_repeat = first != page.url and page.change == "changed"
            show(f"        the same change as {first}" if is_repeat else _shortened(page))
    if counts and options.diff and not options.json:
        show(", ".join(f"{counts[k]:,} {k}" for k in _SHOWN_LINES if counts[k]) + ".")


def _edits(page: PageDiff) -> Iterator[str]:
    lines = page.diff.split("\n")[2:]
    return (line for line in lines if line.startswith(("+", "-"))) if lines else iter([page.url])


def _shortened(page: PageDiff) -> str:
    lines, most = page.diff.split("\n"), _SHOWN_LINES[page.change]
    if len(lines) > most + 1:
        lines[most:] = [f"... and {plural(len(lines) - most, 'more line')}, which --json has"]
    return "\n".join(lines) + "\n"
