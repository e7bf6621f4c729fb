import gzip
import ssl

import pytest
import trustme
from support.apps import mediawiki, shop
from support.members import PASSWORD, Members
from support.server import page, redirect, reply, shortest_gap

FAREWELL = '<a href="/farewell?from={path}">That is all</a>'


@pytest.fixture
def club(serve, gossamer):
    gossamer.env["CLUB_PASSWORD"] = PASSWORD

    def start(**habits):
        members = Members(**habits)
        site = serve({"*": members, "/robots.txt": members})
        fields = ("--login-field", "user=alice", "--login-field", "pass=@CLUB_PASSWORD")
        return members, site, (site.url(), "--login", site.url("/start"), *fields)

    return start


def stored_pages(gossamer, site):
    """The body of each response with status 200, by its path."""
    return [
        (record.rec_headers["WARC-Target-URI"].removeprefix(site.origin), record.raw_stream.read())
        for record in gossamer.records("response")
        if record.http_headers.get_statuscode() == "200"
    ]


def assert_is_whole(gossamer, members, site):
    pages = stored_pages(gossamer, site)
    assert {path for path, body in pages if b"Private text" in body} == members.wanted
    signs = (b"name=user", b"Login required", b"A glimpse")
    assert not [path for path, body in pages if any(sign in body for sign in signs)]


def test_a_login_keeps_its_secrets_and_the_delay_and_resumes(gossamer, club):
    members, site, words = club(pages=5, is_multipart=True, action="check")
    first = gossamer.run("crawl", *words, "--delay", 0.03, "--max-pages", 3, "--log-json")
    assert shortest_gap(site) > 0.025
    assert "--login" in gossamer.crawl(status=2).stderr
    second = gossamer.crawl(*words[1:], "--max-pages", "none")
    assert_is_whole(gossamer, members, site)
    assert len(members.posts) == 2 and "/account/check" in site.paths
    assert "/logout" not in site.paths
    assert "log out" in gossamer.why(site.url("/logout"))["detail"]
    files = [path for path in gossamer.dir.rglob("*") if path.is_file()]
    seen = b"".join(
        gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files
    )
    seen += (first.stdout + first.stderr + second.stdout + second.stderr).encode()
    assert not [secret for secret in ["hunter2", *members.secrets] if secret.encode() in seen]


@pytest.mark.parametrize("rejects_with", [200, 302, 401, "home"])
def test_a_wrong_password_is_tried_once(gossamer, club, rejects_with):
    members, site, words = club(rejects_with=rejects_with, password="another")
    members.guests_get = "teaser" if rejects_with == "home" else "redirect"
    done = gossamer.crawl(*words, site.url("/p/1"), "--workers", 2, "--per-host", 4, status=1)
    assert len(members.posts) == 1 and not stored_pages(gossamer, site)
    assert "could not log in" in done.stderr and "hunter2" not in done.stdout + done.stderr
    members.password = PASSWORD
    gossamer.crawl(*words)
    assert_is_whole(gossamer, members, site)


@pytest.mark.parametrize("menu", [Members.menu, ""])
@pytest.mark.parametrize("guests_get", ["redirect", "form", "notice", "teaser", 403, 404])
def test_a_site_that_ends_sessions_is_crawled_whole(gossamer, club, guests_get, menu):
    members, site, words = club(guests_get=guests_get, menu=menu, session_requests=10)
    status = gossamer.json("crawl", *words, "--delay", 0, "--per-host", 4 if menu else 1)
    assert_is_whole(gossamer, members, site)
    assert (status["outcome"], status["refused"], status["failed"]) == ("complete", 0, 0)
    assert 2 < len(members.posts) < 10


@pytest.mark.parametrize("is_silent", [False, True])
@pytest.mark.parametrize("session_requests", [10, 1000])
def test_an_oddly_named_logout_link_is_learnt(gossamer, club, is_silent, session_requests):
    members, site, words = club(
        pages=30, menu=FAREWELL, exit_is_silent=is_silent, session_requests=session_requests
    )
    gossamer.crawl(*words, "--per-host", 2)
    assert_is_whole(gossamer, members, site)
    refused = gossamer.sql("SELECT url FROM urls WHERE reason = 'unsafe'")
    assert len(refused) > 20 and all("/farewell" in url for (url,) in refused)
    assert "ends the session" in gossamer.why(refused[0][0])["detail"]
    assert members.served.count("/farewell") <= 12


def test_forbidden_pages_and_password_forms_cause_no_new_login(gossamer, club):
    change = "<title>Login and password</title><form>" + "<input type=password name=p>" * 3
    extra = {f"/staff/{n}": reply("", 403) for n in range(8)}
    extra |= {"/password": reply(change), "/board": redirect("/account/login?next=/board", 302)}
    extra["/vault"] = reply("<title>Sign in</title><form><input name=user><input type=password>")
    members, site, words = club(pages=3, extra=extra)
    status = gossamer.json("crawl", *words, "--delay", 0)
    assert len(members.posts) == 1 and status["errors_by_cause"] == {"HTTP 403": 8, "login": 1}
    assert_is_whole(gossamer, members, site)
    assert gossamer.why(site.url("/password"))["state"] == "fetched"


@pytest.mark.parametrize("guests_get", ["redirect", "form", "notice", "teaser", 403])
def test_with_cookies_alone_the_next_run_fetches_what_is_missing(gossamer, club, guests_get):
    members, site, _ = club(guests_get=guests_get, session_requests=12)
    words = ("crawl", site.url(), "--delay", 0, "--strict", "--header")
    done = gossamer.run(*words, f"Cookie: sid={members.new_session()}", status=3)
    assert "Incomplete" in done.stdout and "session has ended" in done.stderr
    assert [advice["cause"] for advice in gossamer.json("status")["advice"]] == ["login"]
    if guests_get != "teaser":  # a run that sees only teasers has nothing to compare them with
        assert "session has ended" in gossamer.run(*words, "Cookie: sid=stale", status=3).stderr
    members.session_requests = 100
    gossamer.run(*words, f"Cookie: sid={members.new_session()}")
    assert_is_whole(gossamer, members, site)


def test_with_cookies_alone_an_odd_logout_link_does_not_end_every_run(gossamer, club):
    members, site, _ = club(menu='<a href="/farewell">That is all</a>')
    for outcome in ("incomplete", "complete"):
        cookie = f"Cookie: sid={members.new_session()}"
        status = gossamer.json("crawl", site.url(), "--delay", 0, "--header", cookie)
        assert status["outcome"] == outcome
    assert_is_whole(gossamer, members, site)


def test_a_password_that_changes_midway_ends_the_run(gossamer, club):
    members, site, words = club(session_requests=10)

    def answer(request):
        members.password = "new" if members.served else PASSWORD
        return members(request)

    site.routes["*"] = answer
    status = gossamer.json("crawl", *words, "--delay", 0)
    assert (status["outcome"], len(members.posts)) == ("incomplete", 2) and status["waiting"]


def test_the_fields_go_to_no_other_site(gossamer, club, serve):
    other = serve({"*": page()})
    _, _, words = club(action=other.url("/collect"))
    assert "another site" in gossamer.crawl(*words, "--allow-private", status=1).stderr
    assert not other.log


def test_the_fields_never_go_from_https_to_http(gossamer, serve):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    plain = serve({"*": page()})
    authority.issue_cert(plain.address).configure_cert(context)
    secure = serve({"*": Members(action=plain.url("/check"))}, address=plain.address, tls=context)
    login = ("--login", secure.url("/start"), "--login-field", "pass=hunter2")
    done = gossamer.crawl(plain.url(), *login, "--insecure", status=1)
    assert "plain HTTP" in done.stderr and not plain.paths


def test_mistakes_are_explained_before_a_password_is_sent(gossamer, club):
    members, _, words = club()
    for wrong, message in [
        (words[:3], "together"),
        ((*words[:3], "--login-field", "hunter2"), "NAME=VALUE"),
        ((*words[:3], "--login-field", "pass=@UNSET_NAME"), "$UNSET_NAME is not set"),
        (("http://127.9.9.9/", *words[1:]), "not on the site of a seed"),
    ]:
        errors = gossamer.crawl(*wrong, status=2).stderr
        assert message in errors and "hunter2" not in errors
    done = gossamer.crawl(*words[:5], "--login-field", "password=x", status=1)
    assert "fields are user, pass" in done.stderr and not members.posts


def test_links_that_change_something_need_safe_link(gossamer, club):
    extra = {path: reply(f"<p>{path}") for path in ("/p/3/delete", "/docs/how-to-log-out")}
    members, site, words = club(pages=1, extra=extra)
    gossamer.crawl(*words)
    assert "/p/3/delete" not in site.paths and "/docs/how-to-log-out" in members.served
    assert "change something" in gossamer.why(site.url("/p/3/delete"))["detail"]
    gossamer.crawl(*words, "--safe-link", "/delete$")
    assert "/p/3/delete" in members.served


def test_python_logs_in(gossamer, club):
    members, site, _ = club(pages=2)
    fields = {"user": "alice", "pass": "@CLUB_PASSWORD"}
    call = f"{site.url()!r}, delay=0, login={site.url('/start')!r}, login_field={fields}"
    gossamer.python("-c", f"import gossamer; gossamer.crawl({call})")
    assert_is_whole(gossamer, members, site)


def test_a_joining_worker_logs_in(gossamer, club, postgres):
    gossamer.env |= {
        "GOSSAMER_TABLE": postgres.new_database(),
        "GOSSAMER_ARCHIVE": str(gossamer.dir),
    }
    members, site, words = club(pages=2)
    gossamer.crawl(*words, "--engine", "none")
    assert "--login" in gossamer.run("worker", status=2).stderr
    gossamer.run("worker", *words[1:])
    assert_is_whole(gossamer, members, site)


def test_a_real_shop_is_crawled_whole_and_left_unchanged(gossamer):
    with shop(session_requests=10) as app:
        gossamer.crawl(f"{app.url}/account/", *app.login_flags)
        assert not app.missing(app.private) and app.sessions_ended and not app.changes()


def test_a_real_private_wiki_is_crawled_whole(gossamer):
    with mediawiki(private=True, session_requests=10) as app:
        gossamer.crawl(
            app.seed, *app.login_flags, "--exclude", "[?&](action|oldid)=|Special:|Talk:"
        )
        assert not app.missing() and app.sessions_ended
    assert not [r for r in gossamer.records("response") if b"Login required" in r.raw_stream.read()]
