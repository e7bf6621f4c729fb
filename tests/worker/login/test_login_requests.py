"""A login's own requests get the same care as those for pages."""

from support.members import PASSWORD, Members
from support.server import reply

FIELDS = ("--login-field", "user=alice", "--login-field", "pass=@CLUB_PASSWORD")


def test_a_login_on_another_host_tries_each_of_its_addresses(gossamer, serve, names):
    gossamer.env["CLUB_PASSWORD"], members = PASSWORD, Members(pages=1)

    def for_whole_site(request):
        return members(request).replace(b"; Path=/", b"; Path=/; Domain=club.org")

    site = serve({"*": members}, name="www.club.org")
    accounts = serve({"*": for_whole_site}, name="id.club.org")
    names.table = {site.name: site.address, accounts.name: f"127.2.0.9 {accounts.address}"}
    gossamer.crawl(site.url(), "--login", accounts.url("/start"), *FIELDS, "--dns", names.address)
    assert len(members.posts) == 1
    assert gossamer.why(site.url("/p/0"))["state"] == "fetched"


def test_a_retry_after_for_the_password_holds_in_the_next_run(gossamer, serve):
    gossamer.env["CLUB_PASSWORD"], members, refused = PASSWORD, Members(pages=1), []

    def busy_at_first(request):
        if request.head.startswith("POST") and not refused:
            refused.append(request)
            return reply("", 429, "Retry-After: 5")
        return members(request)

    site = serve({"*": busy_at_first})
    words = (site.url(), "--login", site.url("/start"), *FIELDS)
    gossamer.crawl(*words, status=1)
    gossamer.crawl(*words)
    assert site.log[site.log.index(refused[0]) + 1].time - refused[0].time >= 4.9
    assert gossamer.why(site.url("/p/0"))["state"] == "fetched"


def test_a_login_page_that_asks_for_a_day_parks_its_site(gossamer, serve):
    gossamer.env["CLUB_PASSWORD"] = PASSWORD
    site = serve({"/start": reply("", 503, "Retry-After: 86400")})
    done = gossamer.crawl(site.url(), "--login", site.url("/start"), *FIELDS, status=1)
    assert site.paths == ["/start"] and "asking us to wait" in done.stdout + done.stderr
