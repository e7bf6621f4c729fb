"""Credentials follow a seed as far as they were meant to, and a guest's crawl is never silent."""

import ssl

import pytest
import trustme
from support.server import page, redirect

from gossamer.inputs.logins import bind_login
from gossamer.model.cookies import Cookie

GUEST = "is fetched as a guest"


def save_cookies(gossamer, *cookies):
    """Each is a domain, a name, an expiry time and whether it is secure."""
    lines = (
        f"{domain}\t{domain.startswith('.')}\t/\t{secure}\t{expires}\t{name}\tvalue-of-{name}\n"
        for domain, name, expires, secure in cookies
    )
    (gossamer.home / "jar").write_text("".join(lines))


@pytest.fixture
def moved(serve, names):
    """A site that redirects to its `www.` host, and the words that crawl it."""
    www = serve({"/": page("/a"), "/a": page()}, name="www.club.test")
    bare = serve({"*": redirect(www.url())}, name="club.test", port=www.port)
    names.table |= {"club.test": bare.address, "www.club.test": www.address}
    return www, (bare.url(), "--dns", names.address, "--allow-private")


@pytest.mark.parametrize("domain", [".club.test", "www.club.test"])
def test_cookies_go_where_their_domain_says(gossamer, moved, domain):
    www, words = moved
    others = [(name, "other", 0, False) for name in ("club.test", ".elsewhere.test")]
    save_cookies(gossamer, (domain, "id", 0, False), *others)
    assert GUEST not in gossamer.crawl(*words, "--cookies", "jar").stderr
    assert "/a" in www.paths and {r.header("cookie") for r in www.log} == {"id=value-of-id"}
    assert not any(b"value-of" in record.raw_stream.read() for record in gossamer.records())


@pytest.mark.parametrize(
    "given", [("--auth", "me:secret"), ("--header", "X-Key: secret"), ("--cookies", "jar")]
)
def test_a_seed_that_leads_away_from_its_credentials_is_named(gossamer, moved, given):
    www, words = moved
    save_cookies(gossamer, ("club.test", "id", 0, False))
    assert f"{www.url()} {GUEST}" in gossamer.crawl(*words, *given).stderr
    assert not any(r.header(name) for r in www.log for name in ("authorization", "x-key", "cookie"))


def test_a_secure_cookie_for_a_plain_site_is_named(gossamer, serve):
    site = serve({"/": page()})
    save_cookies(gossamer, (site.address, "id", 0, True))
    assert "Secure flag" in gossamer.crawl(site.url(), "--cookies", "jar").stderr


def test_credentials_follow_their_host_to_https(gossamer, serve):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        plain = serve({"*": lambda request: redirect(secure.url(request.path))}, port=80)
    except PermissionError:
        pytest.skip("the usual ports need root")
    authority.issue_cert(plain.address).configure_cert(context)
    secure = serve({"/": page()}, address=plain.address, tls=context, port=443)
    save_cookies(gossamer, (plain.address, "id", 0, True))
    given = ("--cookies", "jar", "--header", "X-Key: secret", "--insecure", "--allow-private")
    assert GUEST not in gossamer.crawl(plain.url(), *given).stderr
    home = next(request for request in secure.log if request.path == "/")
    assert (home.header("cookie"), home.header("x-key")) == ("id=value-of-id", "secret")
    assert not any(request.header("cookie") for request in plain.log)


@pytest.mark.parametrize("expiry", [1_600_000_000, 1_600_000_000_000])
def test_expired_cookies_are_named_and_stop_a_crawl_that_has_no_others(gossamer, serve, expiry):
    site = serve({"/": page()})
    old = (site.address, "id", expiry, False)
    save_cookies(gossamer, old, ("elsewhere.test", "other", 0, False))
    said = gossamer.crawl(site.url(), "--cookies", "jar", status=2).stderr
    assert "expired by 2020-09-13" in said and not site.log
    save_cookies(gossamer, old, (site.address, "theme", 0, False))
    assert "(id)" in gossamer.crawl(site.url(), "--cookies", "jar").stderr


@pytest.mark.parametrize(
    ("origin", "is_sent"),
    [
        ("https://www.club.org", True),
        ("http://www.club.org", False),
        ("https://www.club.org:8443", False),
        ("https://other.org", False),
        ("https://nightclub.org", False),
    ],
)
def test_cookies_keep_to_their_site_and_to_https(origin, is_sent):
    cookies = [Cookie("id", "1", domain, subdomains=True) for domain in ("org", "other.org")]
    login = bind_login({}, cookies, None, None, ["https://club.org"], print)["https://club.org"]
    assert login.has_cookies_for("https://club.org", origin) == is_sent
