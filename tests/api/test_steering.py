import time

import pytest
from support.program import wait_for
from support.server import page, reply, shortest_gap, star

pytestmark = pytest.mark.usefixtures("on_either_table")


def test_a_running_crawl_is_paused_resumed_slowed_and_added_to(gossamer, serve):
    site, other = serve(star(3000)), serve(star(2))
    process = gossamer.start("crawl", site.url(), "--delay", 0.02)
    wait_for(lambda: len(site.paths) > 5, process)
    gossamer.run("site", "pause", site.url())
    wait_for(lambda: time.time() - site.log[-1].time > 1)
    assert gossamer.why(site.url("/1500"))["reason"] == "paused"
    gossamer.run("add", input=f'{{"url": "{other.url()}"}}\n')
    wait_for(lambda: len(other.paths) == 3)

    gossamer.run("site", "set", input=f"site,delay\n{site.address},0.2\n")
    site.log.clear()
    gossamer.run("site", "resume", site.address)
    wait_for(lambda: len(site.log) > 6)
    assert shortest_gap(site) > 0.19

    gossamer.run("site", "block", site.address)
    assert process.wait() == 0
    assert gossamer.why(site.url("/1500"))["reason"] == "blocked"


def test_a_query_sets_budgets_and_a_higher_one_goes_on(gossamer, serve):
    site = serve(star(30))
    gossamer.crawl(site.url(), "--max-pages-per-site", 5)
    rows = gossamer.run("sql", "select site, 12 as budget from sites", "--json").stdout
    gossamer.run("site", "set", input=rows)
    gossamer.crawl()
    assert len(site.paths) == len(set(site.paths)) == 12


def test_a_wider_scope_takes_up_refused_links_without_fetching_their_pages(gossamer, serve):
    other = serve(star(2))
    site = serve({"/docs/": page("/blog/", other.url()), "/blog/": page()})
    gossamer.crawl(site.url("/docs/"))
    gossamer.crawl("--scope", "web", "--allow-private")
    assert site.paths == ["/docs/", "/blog/"]
    assert len(other.paths) == 3


def test_the_page_that_most_link_to_comes_first_and_focus_outranks_it(gossamer, serve):
    leaves = [f"/{n}" for n in range(20)]
    routes = {"/": page(*leaves, "/hub"), "*": page("/hub"), "/hub": page()}
    site = serve(routes)
    gossamer.crawl(site.url(), "--max-pages", 4)
    assert "/hub" in site.paths
    assert gossamer.why(site.url("/19"))["score_parts"]["links"] > 0

    focused = serve(
        routes | {"/": reply('<a href="/hub">Hub</a> <a href="/1">One</a> <a href="/2">Owls</a>')}
    )
    gossamer.crawl(
        focused.url(),
        "--focus",
        "owl",
        "--max-pages",
        2,
        "--dir",
        "other",
        "--table",
        "",
        "--archive",
        "",
    )
    assert focused.paths == ["/", "/2"]


def test_sites_that_link_only_to_each_other_get_small_budgets(gossamer, serve):
    good, farm = [serve(star(150)) for _ in range(3)], [serve(star(150)) for _ in range(6)]
    for site in good:
        site.routes["/"] = page(*site.routes, *(other.url() for other in good))
    for site in farm:
        site.routes["*"] = site.routes["/"] = page(*site.routes, *(other.url() for other in farm))
    comment = f'<a rel=ugc href="{farm[0].url()}">Buy</a>'
    good[1].routes["/0"] = reply(comment)
    gossamer.crawl(good[0].url(), "--scope", "web", "--allow-private", "--max-pages", 400)
    assert 0 < sum(len(site.paths) for site in farm) < 20


def test_bad_control_commands_are_refused_and_change_nothing(gossamer, serve):
    gossamer.crawl(serve(star(1)).url())
    assert (
        "not a site of this crawl"
        in gossamer.run("site", "pause", "nowhere.example", status=2).stderr
    )
    assert (
        "duration" in gossamer.run("site", "set", "a.example", "--delay", "soon", status=2).stderr
    )
    assert "no snapshot" in gossamer.run("rollback", "never", status=2).stderr
    assert "past the end" in gossamer.run("changes", "--since", "c99", status=2).stderr
    assert "what to keep" in gossamer.run("prune", status=2).stderr
    assert gossamer.json("status")["sites"] == 1
