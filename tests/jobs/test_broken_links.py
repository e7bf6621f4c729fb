"""`export broken-links` lists whatever a visitor cannot reach, and what refers to it."""

from support.server import free_port, links, redirect, reply


def test_loops_dead_seeds_and_assets_are_listed_with_their_sources(gossamer, serve):
    def behind_a_cookie(request):
        return reply("<p>Let in") if request.header("Cookie") else redirect("/set", 302)

    picture = b'<img src="/lost.png"><img src="/fine.png">'
    home = links("/ping", "/self", "/into", "/long/0", "/short/0", "/gate", "/sub/other")
    site = serve(
        {
            "/": reply(b'<link rel="stylesheet" href="/a.css">' + picture + home),
            "/sub/other": reply(b'<base href="/"><script src="lost.js"></script>' + picture),
            "/a.css": reply("p { background: url(back.png) }", type="text/css"),
            "/fine.png": reply("png", type="image/png"),
            "/ping": redirect("/pong"),
            "/pong": redirect("/ping"),
            "/self": redirect("/self"),
            "/into": redirect("/pong"),
            "/seed-loop": redirect("/seed-loop"),
            **{f"/long/{n}": redirect(f"/long/{n + 1}") for n in range(30)},
            **{f"/short/{n}": redirect(f"/short/{n + 1}") for n in range(20)},
            "/short/20": reply("<p>Arrived"),
            "/gate": behind_a_cookie,
            "/set": redirect("/gate", 302, "Set-Cookie: seen=1; Path=/"),
        }
    )
    closed = f"http://127.0.0.1:{free_port()}/"
    seeds = [site.url(), site.url("/dead-seed"), site.url("/seed-loop"), closed]
    gossamer.crawl(*seeds, "--assets", "--max-outage", 0)
    rows = gossamer.lines("export", "broken-links")
    assert list(rows[0]) == ["url", "status", "reason", "detail", "source", "anchor"]
    found = [(row["url"].removeprefix(site.origin), row["reason"], row["source"]) for row in rows]
    assert sorted(found, key=str) == sorted(
        [
            *((path, "redirect", site.url()) for path in ("/ping", "/self", "/into", "/long/0")),
            ("/lost.png", "http", site.url()),
            ("/lost.png", "http", site.url("/sub/other")),
            ("/lost.js", "http", site.url("/sub/other")),
            ("/back.png", "http", site.url("/a.css")),
            ("/dead-seed", "http", None),
            ("/seed-loop", "redirect", None),
            (closed, "connection", None),
        ],
        key=str,
    )
    only_seeds = gossamer.run("export", "broken-links", "--where", "source is null").stdout
    assert len(only_seeds.splitlines()) == 1 + 3
