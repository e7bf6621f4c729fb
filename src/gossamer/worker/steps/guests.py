"""Tells the user when a seed is fetched without the credentials that were meant for it."""

from gossamer import log
from gossamer.fetch.access import Access, Login
from gossamer.frontier.site import Host
from gossamer.model.run_state import RunState
from gossamer.model.urls import Url
from gossamer.web.urls.parts import hostname_of
from gossamer.web.urls.sites import site_id


class GuestWarning:
    """Warns once for each origin. A login form has checks of its own."""

    def __init__(self, access: Access, run_state: RunState) -> None:
        given = [origin for origin, login in access.logins.items() if not login.form]
        self._hostnames = {hostname_of(f"{origin}/") for origin in given}
        self._sites = set(map(site_id, run_state.login_sites if given else ()))
        self._warned: set[str] = set()

    def check(
        self, host: Host, seed: Url, login: Login | None, cookies: str, is_redirect: bool
    ) -> None:
        """`login` is that of the seed's origin, and `cookies` is the header that was sent."""
        sent = {pair.partition("=")[0] for pair in cookies.split("; ")}
        if login and (login.headers or any(cookie.name in sent for cookie in login.cookies)):
            return
        if is_redirect and (host.site.id in self._sites or not seed.hops):
            return  # it may yet lead to the origin that has them
        was_led_away = seed.hops and (seed.parent_site or host.site.id) in self._sites
        is_meant = was_led_away or hostname_of(seed.url) in self._hostnames
        if is_meant and host.origin not in self._warned:
            self._warned.add(host.origin)
            advice = (
                "the domain, path or Secure flag of each cookie rules it out"
                if login
                else f"if they are for it too, give --auth-origin {host.origin} in a new crawl"
            )
            log.warn(
                f"gossamer: {seed.url} is fetched as a guest, without your credentials; {advice}"
            )
