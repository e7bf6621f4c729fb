"""The arguments of the commands that inspect a crawl."""

from gossamer.cli.arguments.types import Add


def add_commands(add: Add) -> None:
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
