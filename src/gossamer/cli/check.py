"""The command that verifies the archive."""

from argparse import Namespace

from gossamer.cli.output import show, show_json
from gossamer.units import plural


def check(options: Namespace) -> int:
    found = options.crawl.check()
    if options.json:
        show_json(found)
    else:
        for fault in found.faults:
            show(f"{fault.file}: {f'{fault.url}: ' if fault.url else ''}{fault.problem}")
        verdict = (
            "all are readable and match their digests"
            if found.ok
            else plural(len(found.faults), "fault")
        )
        show(f"Checked {plural(found.captures, 'capture')}: {verdict}.")
    return 0 if found.ok else 1
