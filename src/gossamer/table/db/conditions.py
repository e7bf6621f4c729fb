"""SQL conditions on a URL's state and a capture's kind, so that no query spells out a number."""

from gossamer.model.urls import Kind, State

WAITING = f"state = {State.WAITING}"
NOT_WAITING = f"state > {State.WAITING}"
TRIED = f"state IN ({State.FETCHED}, {State.FAILED})"
FAILED_OR_REFUSED = f"state >= {State.FAILED}"
# SQLite uses a partial index only if the query repeats the index's own condition.
FAILED = f"{FAILED_OR_REFUSED} AND state = {State.FAILED}"
REFUSED = f"{FAILED_OR_REFUSED} AND state = {State.REFUSED}"

IS_PAGE = f"kind = {Kind.PAGE}"
