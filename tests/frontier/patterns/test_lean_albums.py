from support.server import reply
from support.trap_sites import DIFFERENCES, series


def test_lean_keeps_an_album_however_it_names_its_pictures(gossamer, serve):
    def served(way):
        start, answer, wanted = series(DIFFERENCES[way], "/?do=show&set=4&n={}".format, count=20)
        site = serve({"*": lambda request: reply(answer(request.path))})
        return site, site.url(start), wanted

    albums = list(map(served, ("a numbered img", "a lazy img", "og:image", "a background")))
    gossamer.crawl(*(seed for _, seed, _ in albums), "--lean")
    assert [len(wanted - set(site.paths)) for site, _, wanted in albums] == [0] * 4
