"""Step 3: send one request through the transport, with its cookies and credentials."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import msgspec

from gossamer.fetch.access import REDACTED, Access, Login, without_cookies
from gossamer.fetch.codings import decode
from gossamer.fetch.connectivity import Connectivity
from gossamer.fetch.cookies import CookieJar
from gossamer.fetch.head import Head
from gossamer.fetch.http1.writer import request_bytes
from gossamer.fetch.limiters import (
    NEVER,
    HostLimiter,
    RateLimiter,
    clear_to_send,
    note_sent,
)
from gossamer.fetch.request import Request, Submission, is_public
from gossamer.fetch.request_headers import RequestBuilder
from gossamer.fetch.response import Fetched, Response, TruncationKind
from gossamer.fetch.secrets import Secrets
from gossamer.fetch.transport import HeadCheck, Transport
from gossamer.frontier.queues.host import Host
from gossamer.frontier.recrawl.versions import validators
from gossamer.frontier.site import Site
from gossamer.model.reasons import FetchError, Reason, Verdict
from gossamer.model.run_state import RunState
from gossamer.model.urls import Flag, Kind, Url
from gossamer.settings import Settings
from gossamer.web.media import HTML_TYPES, has_bulky_extension, is_bulky_type, parse_content_type
from gossamer.web.rules import limits
from gossamer.web.rules.referer import referer_for
from gossamer.web.rules.scope import BULKY
from gossamer.web.urls.file_names import is_named_as_sitemap
from gossamer.web.urls.parts import hostname_of, origin_of
from gossamer.web.urls.resolve import resolve
from gossamer.worker.steps import link_check
from gossamer.worker.steps.guests import GuestWarning

_ABSENT_STATUSES = (400, 401, 403, 404, 405, 410)


class Route(msgspec.Struct, gc=False):
    """Where a request goes, and which rate limiters and cookies apply to it."""

    cookies: CookieJar
    address: str
    limiter: HostLimiter
    limiters: Sequence[RateLimiter]

    @classmethod
    def to(cls, host: Host) -> "Route":
        return cls(
            cookies=host.site.cookies,
            address=host.address.current,
            limiter=host.limiter,
            limiters=host.limiters,
        )


class UrlFetcher(Protocol):
    """Fetches a URL of the frontier: the Fetcher itself, or the sessions in front of it."""

    async def fetch_url(self, host: Host, url: Url) -> Fetched: ...


class Fetcher:
    """Builds requests, sends them through a transport, and keeps the cookies that come back."""

    def __init__(
        self,
        transport: Transport,
        requests: RequestBuilder,
        access: Access,
        connectivity: Connectivity,
        settings: Settings,
        run_state: RunState,
        secrets: Secrets | None = None,
    ) -> None:
        self.secrets = secrets or Secrets()
        for origin, login in access.logins.items():
            self.secrets.learn_login(origin, login)
        self.transport, self._connectivity = transport, connectivity
        # Nothing is sent after this time, as another worker may by then hold our sites.
        self.send_deadline = NEVER
        self._requests, self._logins = requests, dict(access.logins)
        self._takes_media, self._checks_links = settings.media, run_state.checks_links
        # Cookies set in reply to a credential are credentials too, so these jars are never stored.
        self.secret_jars = {
            origin: CookieJar(login.cookies) for origin, login in self._logins.items()
        }
        self._with_cookies = {o: login for o, login in access.logins.items() if login.cookies}
        for origin, login in access.logins.items():
            # What may be sent in the clear may be sent to the same host over HTTPS.
            if origin == f"http://{(hostname := hostname_of(f'{origin}/'))}":
                self._logins.setdefault(secure := f"https://{hostname}", login)
                self.secret_jars.setdefault(secure, self.secret_jars[origin])
        self._guests = GuestWarning(access, run_state) if access.logins else None

    async def fetch_url(self, host: Host, url: Url) -> Fetched:
        """Raises FetchError for unwanted media, and for a cut-off body that is worth a retry."""
        referer = url.referer and referer_for(
            host.origin,
            url.referer,
            may_name_source=bool(url.flags & Flag.PUBLIC_PARENT)
            or (not url.referer.startswith(host.origin) and host.address.is_private),
        )
        check_head, max_body = None, None
        if self._checks_links and url.kind != Kind.SITEMAP:
            check_head, max_body = link_check.limits_for(url)
        elif not (self._takes_media or url.kind == Kind.SITEMAP or url.flags & Flag.SEED):
            check_head = refuse_media
            if url.kind == Kind.PAGE and has_bulky_extension(url.url):
                check_head = None if is_named_as_sitemap(url.url) else _refuse_all_but_html
        fetched = await self.fetch(
            url.url, Route.to(host), validators(url.version), check_head, max_body, referer
        )
        host.address.unreachable = ()
        if self._guests and url.flags & Flag.SEED:
            is_redirect = bool(fetched.response.head.location)
            self._guests.check(host, url, self._login_for(url.url), fetched.cookies, is_redirect)
        if url.flags & Flag.GUESSED and fetched.response.head.status in _ABSENT_STATUSES:
            # Nobody asked for this URL, so the answer is not worth a capture.
            url.status = fetched.response.head.status
            raise FetchError(Reason.ABSENT, f"HTTP {url.status}")
        cut = fetched.response.truncation
        # A stall takes long to notice, so it is retried only on a host that is known to work.
        retry = cut and (
            cut.may_pass if host.state.answered_in_run else cut.cut == TruncationKind.DISCONNECT
        )
        if cut and retry and url.attempts < limits.RETRIES:
            raise FetchError(Reason.TRUNCATED, cut.detail, retry=True)
        return fetched

    async def fetch(
        self,
        url: str,
        route: Route,
        headers: Mapping[str, str],
        check_head: HeadCheck | None = None,
        max_body: int | None = None,
        referer: str = "",
        asked: Request | None = None,
    ) -> Fetched:
        login = self._login_for(url) if self._logins else None
        jar = self.jar_for(route.cookies, url)
        target = url.partition("#")[0] if "#" in url else url  # a route is the browser's business
        request, redacted, cookies = await self._build(target, jar, headers, login, referer)
        if asked:
            if self._logins and (token := asked.headers.get("Authorization")):
                self.secrets.learn_headers(url, {"Authorization": token})
            if self._logins and not redacted and not all(map(_is_harmless, asked.headers)):
                redacted = request  # a script may hand a login's token to any origin
            request, redacted = _as_asked(asked, request, redacted)
        try:
            response = await self.transport.send(
                request,
                route.address,
                _Throttle(self, route),
                check_head=check_head,
                max_body=max_body,
            )
        except FetchError as error:
            self._redact(error)
            raise
        self._connectivity.answered_at = now = time.monotonic()
        route.limiter.rest(now, response.duration)
        head = response.head
        if "set-cookie" in head.headers:
            jar.receive(request.url, head.headers["set-cookie"], response.time)
            if redacted:
                self.secrets.learn_cookies(url, jar.cookies(), referer if asked else url)
        if redacted:
            head.raw, response.request = without_cookies(head.raw), request_bytes(redacted)
        return Fetched(url, response, cookies)

    async def _build(
        self,
        url: str,
        jar: CookieJar,
        headers: Mapping[str, str],
        login: Login | None,
        referer: str = "",
    ) -> tuple[Request, Request | None, str]:
        """Returns the request with its secrets put back, any redacted copy, and the jar's cookies."""
        secrets, target = self.secrets, url
        if secrets.has_any:
            target, referer = self.restored(url), secrets.restore(referer, url)
            headers = {name: secrets.restore(value, url) for name, value in headers.items()}
        cookies = jar.header_for(target, time.time())
        request, redacted = await self._requests.build(target, cookies, headers, login, referer)
        if redacted:
            # Each use keeps a secret from being forgotten, and a hook may have added a new one.
            sent = request.headers.items()
            secrets.learn_headers(url, {k: v for k, v in sent if v != redacted.headers[k]})
            if target == url != self.restored(url):
                return await self._build(url, jar, headers, login, referer)
        return request, redacted, cookies

    def restored(self, url: str) -> str:
        """The URL with secrets in place of its placeholders, unless that would change its host."""
        page, mark, route = url.partition("#")
        if (real := self.secrets.restore(page, url)) != page:
            real = resolve(page, real) or page
        return (real if origin_of(real) == origin_of(page) else page) + mark + route

    def _redact(self, error: FetchError) -> None:
        """An error may quote what the server sent."""
        error.verdict = Verdict(error.verdict.reason, self.secrets.hide(error.verdict.detail))
        error.args = (error.verdict.detail,)

    async def fetch_for_page(
        self, asked: Request, route: Route, check_head: HeadCheck, max_body: int
    ) -> Fetched:
        """Sends a browser's request, with the crawl's own headers, cookies and credentials added."""
        referer = asked.headers.get("Referer", "")
        return await self.fetch(asked.url, route, {}, check_head, max_body, referer, asked)

    def has_login(self, url: str) -> bool:
        return self._login_for(url) is not None

    def _login_for(self, url: str) -> Login | None:
        if (origin := origin_of(url)) not in self._logins:
            for owner, login in self._with_cookies.items():
                if login.has_cookies_for(owner, origin):
                    self.share_cookies(owner, origin)
                    self._logins[origin] = Login(cookies=login.cookies)
        return self._logins.get(origin)

    def urls_with_sessions(self) -> Iterator[str]:
        """Where requests depend on secret cookies, which no other worker can be given."""
        for origin, login in self._logins.items():
            if login.has_session or self.secret_jars[origin].cookies():
                yield f"{origin}/"
            if login.form:
                yield login.form.url

    def redirect_misuses_login(self, robots_url: str, target: str) -> bool:
        """Another origin's robots.txt must not make us send credentials to a URL of its choice."""
        origin = origin_of(target)
        return (
            self.has_login(target)
            and origin != origin_of(robots_url)
            and target != f"{origin}/robots.txt"
        )

    async def exchange(
        self,
        url: str,
        route: Route,
        headers: Mapping[str, str],
        submission: Submission | None,
        max_body: int,
    ) -> Response:
        """Sends a GET, or posts a form, with the route's own cookies. Nothing is redacted."""
        request, _, _ = await self._build(url, route.cookies, headers, self._login_for(url))
        if submission:
            request = replace(request, method="POST", body=submission.body, repeatable=False)
            request.headers["Content-Type"] = submission.content_type
        throttle = _Throttle(self, route)
        try:
            response = await self.transport.send(
                request, route.address, throttle, max_body=max_body
            )
        except FetchError as error:
            self._redact(error)
            raise
        route.limiter.rest(time.monotonic(), response.duration)
        set_cookie = response.head.headers.get("set-cookie", "")
        route.cookies.receive(request.url, set_cookie, response.time)
        self.secrets.learn_cookies(url, route.cookies.cookies())
        return response

    def may_be_login_page(self, fetched: Fetched) -> bool:
        """Whether a private site may have answered for its robots.txt with its page for guests."""
        login, head = self._login_for(fetched.url), fetched.response.head
        if not (login and login.has_session and head.status == 200):
            return False
        body = decode(head, fetched.response.body.start(limits.ROBOTS_BYTES), limits.ROBOTS_BYTES)
        return body.data.lstrip().startswith(b"<")

    def share_cookies(self, owner: str, origin: str) -> None:
        """Lets another origin use the secret cookies that their own Domain allows it."""
        self._logins.setdefault(origin, Login())
        self.secret_jars[origin] = self.secret_jars[owner]

    def cookies_for(self, site: Site, url: str) -> str:
        return self.jar_for(site.cookies, url).header_for(url, time.time())

    def jar_for(self, ordinary: CookieJar, url: str) -> CookieJar:
        return (
            self.secret_jars[origin_of(url)] if self._logins and self.has_login(url) else ordinary
        )


class _Throttle(msgspec.Struct, gc=False):
    """Holds a request back until its rate limiters and the worker's lease allow it."""

    fetcher: Fetcher
    route: Route

    def time_to_wait(self) -> float:
        now, route = time.monotonic(), self.route
        if now > self.fetcher.send_deadline:
            return 0.05
        return clear_to_send(route.limiter, route.limiters, now)

    def note_sent(self) -> None:
        note_sent(self.route.limiters, time.monotonic())


def _as_asked(
    asked: Request, request: Request, redacted: Request | None
) -> tuple[Request, Request | None]:
    """With a login, a header that a script adds may be a token, so it is not archived."""
    ours = {name.title() for name in request.headers} - {"Accept"} | {"Referer"}
    added = {name: value for name, value in asked.headers.items() if name not in ours}
    hidden = {
        name: value if _is_harmless(name) else REDACTED.decode() for name, value in added.items()
    }
    return (
        replace(asked, url=request.url, headers=request.headers | added),
        redacted and replace(asked, headers=redacted.headers | hidden),
    )


def _is_harmless(header: str) -> bool:
    return is_public(header) or header in ("Content-Type", "Origin", "Referer")


def refuse_media(head: Head) -> None:
    mime, _ = parse_content_type(head.first("content-type"))
    if head.status < 300 and is_bulky_type(mime):
        raise FetchError(*BULKY)


def _refuse_all_but_html(head: Head) -> None:
    mime, _ = parse_content_type(head.first("content-type"))
    if head.status < 300 and mime not in HTML_TYPES:
        raise FetchError(*BULKY)
