"""The command that adds, lists and moves shards."""

from argparse import Namespace

from gossamer.api import shards
from gossamer.cli.output import show, show_json, show_table
from gossamer.errors import UsageError
from gossamer.log import say

_ARGUMENTS = {"add": ["URL"], "list": [], "move": ["GROUP|SITE", "SHARD"]}
_HEADER = ("shard", "group", "region", "share", "sites", "URLs", "workers", "")


def shard(options: Namespace) -> None:
    action, words = options.action, options.urls
    if len(words) != len(_ARGUMENTS[action]):
        raise UsageError(f"expected `{' '.join(['gossamer shard', action, *_ARGUMENTS[action]])}`")
    if options.region and action != "add":
        raise UsageError("--region is for `gossamer shard add`")
    if action == "add":
        number = shards.add(options.storage, words[0], options.region or "")
        say(
            f"Shard {number} is part of the crawl. If this is interrupted, workers go on balancing."
        )
        for source, target in shards.balance(options.storage):
            say(f"Moved sites from shard {source} to shard {target}.")
    elif action == "move":
        if not words[1].isdecimal() or len(words[1]) > 9:
            raise UsageError(
                f'"{words[1]}" is not a shard\'s number; `gossamer shard list` shows them'
            )
        group = shards.move(options.storage, words[0], int(words[1]))
        say(f"Group {group} is on shard {words[1]}, and stays there until a shard is added.")
    _show(shards.listing(options.storage), as_json=options.json)


def _show(listed: list[shards.ShardStatus], *, as_json: bool) -> None:
    if as_json:
        show_json({"shards": listed})
        return
    rows = []
    for one in listed:
        counts = (f"{one.share:.0%}", f"{one.sites:,}", f"{one.urls:,}", str(one.workers))
        shown = ("?", "?", "?", counts[-1]) if one.trouble else counts
        rows.append((str(one.shard), "", one.region or "", *shown, one.url))
        for group in one.groups:
            notes = [f"{group.ids:.1%} of site ids", *["pinned"] * group.pinned]
            notes += [f"moving to shard {group.moving_to}"] * bool(group.moving_to)
            own = ("", "") if one.trouble else (f"{group.sites:,}", f"{group.urls:,}")
            rows.append(("", str(group.group), group.region or "", "", *own, "", ", ".join(notes)))
    show_table(_HEADER, rows, [False] * 3 + [True] * 4)
    for one in listed:
        if one.trouble:
            show(one.trouble)
