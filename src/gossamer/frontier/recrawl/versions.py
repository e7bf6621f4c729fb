"""What a response means for a URL that may have been fetched before."""

from msgspec.structs import replace

from gossamer.fetch.head import Head
from gossamer.frontier.recrawl import policy
from gossamer.model.captures import Capture, Effect
from gossamer.model.rendering import RenderChoice, RenderSummary
from gossamer.model.urls import Version
from gossamer.web.rules.signals import SIGNAL_HEADERS
from gossamer.web.urls.keys import hash64

_LONGEST_VALIDATOR = 200
_NEVER_FETCHED = Version()


def request_hash(url: str, cookies: str, *, names_only: bool = False) -> int:
    """Identifies a request. It is short, so that no secret cookie can be recovered from it.

    A page that reloads itself may change a cookie's value each time, so there only names count.
    """
    if names_only:
        cookies = " ".join(sorted(pair.partition("=")[0] for pair in cookies.split("; ")))
    return hash64(f"{url} {cookies}".encode()) & 0xFFFFFF


def validators(version: Version | None) -> dict[str, str]:
    if version is None:
        return {}
    headers = {"If-None-Match": version.etag, "If-Modified-Since": version.last_modified}
    return {name: value for name, value in headers.items() if value}


def is_revisit(
    version: Version | None, status: int, digest: bytes | None, dom_hash: int = 0
) -> bool:
    """`digest` is None for a body that was cut short, and `dom_hash` 0 if it was not rendered."""
    if version is None or not version.stored_at or (dom_hash and dom_hash != version.dom_hash):
        return False
    return status == 304 or (200 <= status < 300 and digest == version.digest)


def keeps_rendered_page(version: Version | None, fingerprint: int | None) -> bool:
    """Whether a rendered version stays current although a new response could not be rendered.

    It does if that response has the same words as the one that was rendered.
    """
    if version is None or not (version.stored_at and version.dom_hash):
        return False
    return fingerprint == version.served_fingerprint


def signals_hash(head: Head) -> int:
    if head.headers.keys().isdisjoint(SIGNAL_HEADERS):
        return 0
    return hash64(repr([head.headers.get(name) for name in SIGNAL_HEADERS]).encode()) >> 32


def _edition(version: Version | None) -> int | None:
    if version is None:
        return None
    return version.fingerprint if version.edition is None else version.edition


def change_between(before: Version | None, after: Version | None) -> str | None:
    old, new = _edition(before), _edition(after)
    if old == new:
        return None
    return "new" if old is None else "gone" if new is None else "changed"


def next_version(
    before: Version | None,
    capture: Capture,
    head: Head,
    fingerprint: int | None,
    rendered: RenderSummary | None = None,
    is_changed: bool | None = None,
) -> Version:
    """Without a verdict from comparing it with the stored page, the fingerprint decides."""
    after = replace(before or _NEVER_FETCHED, checked=capture.time)
    if capture.effect == Effect.GONE:
        after = _emptied(after)
    elif capture.status == 304 and capture.original:
        after.etag = _validator(head, "etag") or after.etag
    elif capture.effect == Effect.PAGE:
        after.etag, after.last_modified = (
            _validator(head, "etag"),
            _validator(head, "last-modified"),
        )
        if not (capture.original or capture.unrendered):
            after.stored_at, after.digest = capture.time, capture.digest
            if fingerprint is None:
                fingerprint = int.from_bytes(capture.digest[:7])
            if rendered and rendered.dom_hash:
                after.fingerprint, after.dom_hash = fingerprint, rendered.dom_hash
                after.served_fingerprint = rendered.served_fingerprint
            elif fingerprint == after.served_fingerprint:
                after.dom_hash = 0  # it is no longer rendered, which is no change of the page
            else:
                after.fingerprint, after.dom_hash, after.served_fingerprint = fingerprint, 0, None
            after.signals_hash = signals_hash(head)
            if before and before.fingerprint is not None:
                if is_changed is None:
                    is_changed = after.fingerprint != before.fingerprint
                after.edition = capture.stamp if is_changed else _edition(before)
        if rendered or after.render_choice:
            _note_rendering(after, rendered or RenderSummary(RenderChoice.OFF))
    if before:
        policy.learn(
            after, capture.time - before.checked, change_between(before, after) is not None
        )
    return after


def forbidden(before: Version, now: float) -> Version:
    """The version of a page that robots.txt has come to forbid."""
    after = _emptied(replace(before, checked=now))
    policy.learn(after, now - before.checked, changed=True)
    return after


def _emptied(version: Version) -> Version:
    """It has no validators, so a page that comes back is sent whole, and is new again."""
    return Version(
        checked=version.checked,
        checks=version.checks,
        changes=version.changes,
        observed_seconds=version.observed_seconds,
    )


def _note_rendering(version: Version, rendered: RenderSummary) -> None:
    version.render_choice, version.render_detail = rendered.choice, rendered.detail
    if version.dom_hash or rendered.choice == RenderChoice.FAILED:
        # A 304 says nothing of what the scripts will draw, and has no body to render.
        version.etag = version.last_modified = ""


def note_redirect(
    version: Version, capture: Capture, refreshes_to: str | None, cookies: str
) -> None:
    """Keeps where a response redirects, and which request got that answer."""
    if capture.status != 304 and (capture.effect or capture.location or refreshes_to):
        version.location = capture.location or refreshes_to or ""
        version.request_hash = request_hash(capture.url, cookies, names_only=not capture.location)


def _validator(head: Head, name: str) -> str:
    value = head.first(name)
    return value if len(value) <= _LONGEST_VALIDATOR and value.isprintable() else ""
