"""Lets a launcher wait out an outage of the table before its workers start, and after they end."""

from collections.abc import Callable
from typing import TypeVar

from gossamer.retrying import retry
from gossamer.table.db.connection import TableUnavailable

Result = TypeVar("Result")


def wait_for_table(
    work: Callable[[], Result],
    say: Callable[[str], None],
    gives_up: Callable[[], bool],
    *,
    is_first_contact: bool = False,
) -> Result:
    """Repeats `work` while the table is unavailable.

    At the first contact, a server that does not answer at all is an error, as its address may be wrong.
    """
    has_waited = False

    def on_error(error: TableUnavailable) -> None:
        nonlocal has_waited
        if gives_up() or (is_first_contact and not (has_waited or error.server_answered)):
            raise error
        if not has_waited:
            say(f"gossamer: waiting, as {error}")
        has_waited = True

    return retry(work, TableUnavailable, on_error)
