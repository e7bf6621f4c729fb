"""A parameter such as `session` or `sid` is taken for a session id only on evidence."""

from secrets import token_hex

import pytest
from support.server import links, page, redirect, reply

TALKS = [f"507f1f77bcf86cd7994390{n:02x}" for n in range(6)]
TOPICS = [f"/topic?t={n}" for n in range(4)]


@pytest.mark.parametrize("start", ["/", "/talk"])
def test_pages_that_differ_only_in_an_id_named_session_are_all_kept(gossamer, serve, start):
    site = serve({"/": page(*(f"/talk?session={talk}" for talk in TALKS[:3]))})
    site.routes["/talk"] = redirect(f"/talk?session={TALKS[0]}", 302)
    for talk, following in zip(TALKS, [*TALKS[1:], TALKS[0]], strict=True):
        parts = [f"/slides?session={talk}", f"/video?session={talk}"]
        body = f"Talk {talk}".encode() + links(*parts, f"/talk?session={following}")
        site.routes[f"/talk?session={talk}"] = reply(body, 200, f"Set-Cookie: last={talk}")
        site.routes |= dict.fromkeys(parts, page())
    gossamer.crawl(site.url(start))
    assert set(site.paths) >= site.routes.keys() - {"/", "/talk"}
    for talk in TALKS:
        assert f"Talk {talk}" in gossamer.run("get", site.url(f"/talk?session={talk}")).stdout
    if start == "/":  # the redirect and its cookie are evidence that the first id is a session's
        gossamer.run("get", site.url(f"/talk?session={'a' * 24}"), status=1)


@pytest.mark.parametrize("evidence", ["cookie", "links", "redirect"])
def test_a_session_id_that_is_new_in_each_response_makes_no_copies(gossamer, serve, evidence):
    def forum(request):
        session, path = token_hex(16), request.path.partition("sid=")[0].rstrip("?&")

        def in_session(target):
            return f"{target}{'&' if '?' in target else '?'}sid={session}"

        if evidence == "redirect" and "sid=" not in request.path:
            return redirect(in_session(path), 302)
        if path not in ("/", *TOPICS):
            return reply("", 404)
        targets = [*TOPICS, "/gone"] if path == "/" or evidence == "redirect" else ["/"]
        if evidence == "cookie":  # each page has a single link
            targets = [{"/": TOPICS[0], **dict(zip(TOPICS, [*TOPICS[1:], "/"], strict=True))}[path]]
        cookie = [f"Set-Cookie: visit={session}"] * (evidence == "cookie")
        return reply(path.encode() + links(*map(in_session, targets)), 200, *cookie)

    site = serve({"/robots.txt": reply("", 404), "/sitemap.xml": reply("", 404), "*": forum})
    for flags in ([], ["--refresh"]):
        gossamer.crawl(site.url(), "--max-pages", 30, *flags)
        stored = [url for (url,) in gossamer.sql("select url from pages")]
        assert len(stored) == 5
    assert all("sid=" in path for path in site.paths if "topic" in path)
    linked = next(url for url in stored if TOPICS[1] in url)
    for url in (linked, site.url(TOPICS[1]), site.url(f"{TOPICS[1]}&sid={'b' * 32}")):
        assert gossamer.run("get", url).stdout.startswith(TOPICS[1])
    if evidence != "cookie":
        assert "/gone" in gossamer.run("export", "broken-links", "-o", "-").stdout
    gossamer.run("export", "mirror", "-o", "copy")
    copies = [file.read_text() for file in (gossamer.home / "copy").rglob("*.html")]
    assert len(copies) >= 5 and not any(f'href="{site.url("/topic")}' in copy for copy in copies)
    gossamer.run("check")


def test_a_session_id_with_no_evidence_ends_as_a_trap(gossamer, serve):
    site = serve({"*": lambda request: page(f"/next?sid={token_hex(16)}")})
    gossamer.crawl(site.url(), "--max-pages", 500)
    assert len(site.paths) < 200
