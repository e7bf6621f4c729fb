"""Decides whether a response gives its URL a page, takes that page away, or says nothing of it."""

import re

from gossamer.fetch.response import Response
from gossamer.frontier.recrawl.versions import keeps_rendered_page
from gossamer.model.captures import Effect
from gossamer.model.rendering import Rendering
from gossamer.model.urls import Kind, Link, Version
from gossamer.page.extract.barriers import PageEvidence
from gossamer.page.extract.page import Page
from gossamer.page.parse_result import ParseResult
from gossamer.web.media import HTML_TYPES
from gossamer.web.urls.keys import key_of
from gossamer.web.urls.parts import path_of
from gossamer.web.urls.resolve import resolve
from gossamer.worker.steps.content import QUICK_BYTES

# These are about the request, its timing or its route, and not about the page.
_PASSING_CLIENT_ERRORS = (407, 408, 412, 421, 425, 429)
_SENT_A_CREDENTIAL = re.compile(rb"^authorization:", re.I | re.M)
_NAMES_A_BOT_CHECK = re.compile(r"captcha|challenge(?![a-z])", re.I)


def effect_of(
    link: Link,
    response: Response,
    found: ParseResult,
    before: Version | None,
    rendering: Rendering | None,
    *,
    is_revisit: bool,
) -> Effect:
    head = response.head
    status = head.status
    if is_revisit and not (found.refresh and "refresh" in head.headers):
        return Effect.PAGE
    if 200 <= status < 300:
        if response.truncation:
            return Effect.NONE
        if not (before and before.has_had_page):
            return Effect.PAGE
        target = found.redirect_target(link.url)
        is_moved = _leads_away(link.url, target) and _is_new_refresh(link.url, found, before)
        effect = Effect.GONE if is_moved else Effect.PAGE
    elif 300 <= status < 400 and status != 304:
        target = head.location and resolve(link.url.partition("#")[0], head.location)
        if target and not _leads_away(link.url, target):
            return Effect.NONE  # it sets a cookie, and has the page asked for again
        effect = Effect.GONE
    elif _is_lasting_error(response):
        target, effect = None, Effect.GONE
    else:
        return Effect.NONE
    # The assets that a browser asks for have no version, but may have been stored before.
    if not (before.has_had_page if before else link.kind == Kind.ASSET):
        return effect
    if effect == Effect.GONE and target and status not in (301, 308) and _is_named_as_check(target):
        return Effect.NONE
    return Effect.NONE if _is_bot_check(link.url, response, found, rendering) else effect


def _is_lasting_error(response: Response) -> bool:
    head = response.head
    if not 400 <= head.status < 500 or head.status in _PASSING_CLIENT_ERRORS:
        return False
    if head.status == 401 and _SENT_A_CREDENTIAL.search(response.request):
        return False  # the password or token has run out, as a session does
    return head.status in (404, 410) or not head.retry_after(response.time)


def _leads_away(url: str, target: str | None) -> bool:
    return bool(target and key_of(target.partition("#")[0]) != key_of(url.partition("#")[0]))


def _is_new_refresh(url: str, found: ParseResult, before: Version) -> bool:
    """Whether a refresh has taken the page's place, now or earlier.

    A page that has always had one stays, as it may be meant only for browsers without scripts.
    """
    if before.fingerprint is None:
        return bool(before.location)
    return not (_leads_away(url, before.location) or keeps_rendered_page(before, found.fingerprint))


def _is_named_as_check(target: str) -> bool:
    return bool(_NAMES_A_BOT_CHECK.search(path_of(target).partition("?")[0]))


def _is_bot_check(
    url: str, response: Response, found: ParseResult, rendering: Rendering | None
) -> bool:
    head = response.head
    if head.first("cf-mitigated") == "challenge" or "x-amzn-waf-action" in head.headers:
        return True
    if response.body.size > QUICK_BYTES or (head.status < 300 and found.mime not in HTML_TYPES):
        return False
    page = Page(url, response.time, head, response.body.start(QUICK_BYTES), rendering)
    return PageEvidence(page, found.page).is_bot_check
