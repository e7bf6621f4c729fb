from support.server import reply
from support.trap_sites import FINITE, TRAPS


def test_one_crawl_ends_its_traps_and_keeps_an_album_and_a_listed_archive(gossamer, serve):
    def served(start, answer, *_):
        site = serve({"*": lambda request: reply(answer(request.path))})
        seeds.append(site.url(start))
        return site

    seeds = []
    shop = served(*TRAPS["filters as parameters"])
    news = served(*TRAPS["a growing path with tips"])
    days = served(*TRAPS["a calendar with a picture"])
    album = served(*FINITE["pages that differ by img"])
    archive = served(*FINITE["pages that differ by the article they list"])
    archive.routes["/robots.txt"] = reply("Sitemap: /map", type="text/plain")
    articles = "\n".join(archive.url(f"/article/{n}") for n in range(400))
    archive.routes["/map"] = reply(articles, type="text/plain")

    said = gossamer.crawl(*seeds, "--scope", "host", "--max-pages", 4000).stdout

    assert {f"/item/{n}" for n in range(64)} <= set(shop.paths)
    assert max(len(site.paths) for site in (shop, news, days)) < 500
    assert {f"/p/{n}" for n in range(400)} <= set(album.paths) & set(archive.paths)
    assert "/shop?**: nothing new" in said and "/news/**: nothing new" in said
