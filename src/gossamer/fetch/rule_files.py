"""Reads the response for a host's robots.txt or tdmrep.json, as RFC 9309 asks."""

import asyncio

from gossamer.fetch.codings import decode
from gossamer.fetch.failures import is_server_failure
from gossamer.fetch.response import Response, TruncationKind
from gossamer.model.reasons import FetchError, Reason
from gossamer.web.rules import limits
from gossamer.web.rules.robots import Robots

LARGEST_RULE_FILE = limits.ROBOTS_BYTES + 1  # the last byte shows that the file was cut
_PARSED_ON_THE_LOOP = 50_000


def rules_in(response: Response) -> bytes:
    """Returns an empty file where everything is allowed. Raises FetchError if that is unknown."""
    status, cut = response.head.status, response.truncation
    if is_server_failure(status):
        raise FetchError(Reason.HTTP, f"HTTP {status}", retry=True)
    if status >= 300:
        return b""
    if cut and cut.cut != TruncationKind.LENGTH:
        raise FetchError(Reason.TRUNCATED, cut.detail, retry=True)
    return _body_of(response)


def is_html(response: Response) -> bool:
    return response.head.status == 200 and _body_of(response).lstrip().startswith(b"<")


async def parse_robots(body: bytes, token: str) -> Robots:
    if len(body) > _PARSED_ON_THE_LOOP:
        return await asyncio.to_thread(Robots, body, token)
    return Robots(body, token)


def _body_of(response: Response) -> bytes:
    return decode(response.head, response.body.start(LARGEST_RULE_FILE), LARGEST_RULE_FILE).data
