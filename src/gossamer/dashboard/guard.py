"""Access control for the dashboard, to which any page in the user's browser can send requests."""

import hmac
from contextlib import suppress
from ipaddress import ip_address
from zlib import crc32

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


def guard(token: str) -> Middleware:
    """Returns middleware that checks each request's Host, Origin and token.

    With a token, any Host is accepted, because a page that uses DNS rebinding still lacks the
    token.
    """
    expected = token.encode(errors="replace").hex()

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not token and not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
            raise web.HTTPForbidden(text="The Host header names another machine.")
        origin = request.headers.get("Origin")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="The request comes from another origin.")
        if request.path != "/" and request.headers.get("Sec-Fetch-Site") in (
            "cross-site",
            "same-site",
        ):
            raise web.HTTPForbidden(text="The request comes from another site.")
        # Browsers share cookies between ports, so the cookie's name depends on the host and port.
        cookie = f"gossamer_{crc32(host.encode(errors='replace')):x}"
        typed = request.query.get("token") or request.headers.get("Authorization", "").removeprefix(
            "Bearer "
        )
        given = typed.encode(errors="replace").hex() or request.cookies.get(cookie, "")
        if token and not hmac.compare_digest(given.encode(errors="replace"), expected.encode()):
            raise web.HTTPUnauthorized(
                text="Add ?token=... to the address, or send it as a bearer token."
            )
        response = await handler(request)
        if token and typed and request.path == "/":
            response.set_cookie(cookie, expected, httponly=True, samesite="Strict")
        response.headers.update(_HEADERS)
        return response

    return check
