"""Sends one request of a page, archives the response, and backs off from a host that fails."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from gossamer.fetch.head import Head
from gossamer.fetch.limiters import backoff
from gossamer.fetch.request import Request
from gossamer.fetch.response import Fetched
from gossamer.fetch.transport import Unreachable
from gossamer.frontier.site import Site
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.model.urls import Kind, Link
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.parts import origin_of
from gossamer.worker.rendering.destinations import Destination, Destinations, recent
from gossamer.worker.steps.content import ParseResult
from gossamer.worker.steps.fetch import Fetcher, Route, refuse_media
from gossamer.worker.steps.parse import Parser
from gossamer.worker.steps.record import Recorder

_LONGEST_WAIT = 5.0  # for a pause to end; a tab is too costly to wait longer
_UNAVAILABLE_STATUSES = frozenset((502, 503, 504, *range(520, 525)))
_HOST_FAILURES = (Reason.CONNECTION, Reason.TIMEOUT)
_FAILURES_OF_A_BROKEN_URL = 3
_RETRIES_OF_A_PAGE = 2


class HostUnavailable(FetchError):
    """The host is paused, so the page may fare better later."""


class Sent(NamedTuple):
    """A response that has been archived."""

    fetched: Fetched
    found: ParseResult
    failure: Verdict | None  # if it made us pause the host


class Sender:
    """Sends requests within their host's limit on requests in flight, and its pauses."""

    def __init__(
        self,
        destinations: Destinations,
        fetcher: Fetcher,
        parser: Parser,
        recorder: Recorder,
        *,
        takes_media: bool,
    ) -> None:
        self._destinations, self._fetcher = destinations, fetcher
        self._parser, self._recorder, self._takes_media = parser, recorder, takes_media
        self._failures: OrderedDict[str, list[int]] = OrderedDict()  # in a row, by URL
        self._given_up: OrderedDict[str, bool] = OrderedDict()  # origins, until they answer again

    def is_worth_a_retry(self, missed: str, attempts: int) -> bool:
        """Once a page has waited for a host in vain, the next ones do not."""
        if attempts >= _RETRIES_OF_A_PAGE:
            recent(self._given_up, origin_of(missed), bool)
        return origin_of(missed) not in self._given_up

    async def send(
        self,
        site: Site,
        to: Destination,
        request: Request,
        *,
        max_body: Callable[[], int],
        seconds: float | None = None,
        kind: Kind = Kind.ASSET,
    ) -> Sent:
        """The capture belongs to `site`, which is the page's. Raises FetchError."""
        await _wait_out_pause(to)
        try:
            async with self._destinations.slot(to.limiter):
                # Other requests may have met a pause, or used up the page's bytes, meanwhile.
                await _wait_out_pause(to)
                async with asyncio.timeout(seconds):
                    fetched = await self._to_any_address(to, request, max_body())
                failure = self._note_answer(to, fetched)
        except TimeoutError:
            raise FetchError(Reason.TIMEOUT, f"no answer in {seconds:g} s") from None
        except FetchError as error:
            if error.verdict.reason in _HOST_FAILURES and self._back_off(
                to, request.url, error.verdict
            ):
                raise HostUnavailable(*error.verdict) from None
            raise
        fetched.is_subresource = kind == Kind.ASSET
        link = Link(request.url, key_of(request.url), kind)
        parsed = await self._parser.parse(site, link, fetched)
        if not (kind == Kind.ROBOTS and self._fetcher.may_be_login_page(fetched)):
            self._recorder.record(site, link, parsed)
        return Sent(fetched, parsed.found, failure)

    async def _to_any_address(self, to: Destination, request: Request, max_body: int) -> Fetched:
        async def send_to(address: str) -> Fetched:
            # With no rate limiters, only the host's pause and the lease hold the request back.
            route = Route(cookies=to.cookies, address=address, limiter=to.limiter, limiters=())
            return await self._fetcher.fetch_for_page(request, route, self._check_head, max_body)

        for address in to.addresses[:-1]:
            with suppress(Unreachable):
                return await send_to(address)
        return await send_to(to.addresses[-1])

    def _check_head(self, head: Head) -> None:
        if head.first("content-type").startswith("text/event-stream"):
            raise FetchError(Reason.MEDIA, "an event stream, which never ends")
        if not self._takes_media:
            refuse_media(head)

    def _note_answer(self, to: Destination, fetched: Fetched) -> Verdict | None:
        head = fetched.response.head
        verdict = Verdict(Reason.HTTP, f"HTTP {head.status}")
        if asked := head.retry_after(fetched.response.time):
            self._destinations.pause(to, asked, verdict)
            return verdict
        if head.status == 429 or head.status in _UNAVAILABLE_STATUSES:
            is_paused = self._back_off(to, fetched.url, verdict, always=head.status == 429)
            return verdict if is_paused else None
        self._failures.pop(fetched.url.partition("?")[0], None)
        self._given_up.pop(origin_of(fetched.url), None)
        return None

    def _back_off(
        self, to: Destination, url: str, verdict: Verdict, *, always: bool = False
    ) -> bool:
        """One broken URL that every page asks for must not keep its host paused."""
        failures = recent(self._failures, url.partition("?")[0], lambda: [0])
        failures[0] += 1
        if is_paused := always or not to.host or failures[0] <= _FAILURES_OF_A_BROKEN_URL:
            self._destinations.pause(to, backoff(failures[0]), verdict)
        return is_paused


async def _wait_out_pause(to: Destination) -> None:
    if (wait := to.limiter.paused_until - time.monotonic()) > _LONGEST_WAIT:
        raise HostUnavailable(Reason.HTTP, "its host is paused after an error or Retry-After")
    if wait > 0:
        await asyncio.sleep(wait)
