"""Sends a session's own requests, which are never archived."""

from collections.abc import Mapping

from gossamer.fetch.access import FormLogin
from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.request import Submission
from gossamer.fetch.response import Response
from gossamer.frontier.queues.host import Host
from gossamer.model.reasons import FetchError, Reason
from gossamer.web.urls.parts import origin_of
from gossamer.worker.login.answers import Answer
from gossamer.worker.steps.addresses import Addresses
from gossamer.worker.steps.fetch import Fetcher, Route

_LARGEST_BODY = 4_000_000
_USER_NAME_BYTES = 3  # a shorter one would be found on any page


class Client:
    """Sends requests within one site, under its rate limits and the check of addresses.

    The caller holds a slot of `host`, and nothing else of the session is in flight.
    """

    def __init__(
        self, fetcher: Fetcher, addresses: Addresses, host: Host, form: FormLogin | None
    ) -> None:
        self.host = host
        self._fetcher, self._addresses, self._form = fetcher, addresses, form
        values = (value.encode() for value in (form.fields.values() if form else ()))
        self._user_names = [value for value in values if len(value) >= _USER_NAME_BYTES]

    def read(self, url: str, response: Response) -> Answer:
        return Answer(url, response, self._user_names)

    async def send(
        self,
        url: str,
        jar: CookieJar,
        headers: Mapping[str, str] | None = None,
        submission: Submission | None = None,
    ) -> Answer:
        """Raises FetchError, also if the server says that it cannot answer now."""
        route = await self._route(url, jar)
        response = await self._fetcher.exchange(
            url, route, headers or {}, submission, _LARGEST_BODY
        )
        if submission is None and ((status := response.head.status) == 429 or status >= 500):
            if wait := response.head.retry_after(response.time):
                route.limiter.pause(route.limiter.sent_at + wait)
            raise FetchError(Reason.CONNECTION, f"HTTP {status}", retry=True)
        return self.read(url, response)

    async def _route(self, url: str, jar: CookieJar) -> Route:
        host, site = self.host, self.host.site
        if origin_of(url) == host.origin:
            address = host.address.current
        else:
            is_named = self._form is not None and origin_of(url) == origin_of(self._form.url)
            trusted = is_named or site.hosts.trusts(url)
            address = (await self._addresses.allowed_addresses(url, trusted=trusted)).addresses[0]
        limiter = site.hosts.limiter_for(url)
        limiters = self._addresses.limiters_for(limiter, site, address)
        return Route(cookies=jar, address=address, limiter=limiter, limiters=limiters)
