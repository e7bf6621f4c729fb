from contextlib import closing

import pytest
from support.server import star

from gossamer.inputs.seeds import parse_seed
from gossamer.table import meta
from gossamer.table.cluster import claims
from gossamer.table.crawl import inbox, starting
from gossamer.table.crawl_storage import CrawlStorage
from gossamer.table.queries import untaken_seeds
from gossamer.web.urls.sites import site_id


def test_the_head_of_a_long_list_is_crawled_first(tmp_path):
    names = [f"site-{rank}.org" for rank in range(6000)]
    seeds = [parse_seed(name, trusted=False).link() for name in names]
    with closing(CrawlStorage(str(tmp_path)).open_table(create=True)) as db:
        assert starting.add_seeds(db, meta.sites(db), seeds * 2) == 6000
        assert starting.add_seeds(db, meta.sites(db), seeds) == 0
        first = claims.FreeSites(db, 2000, "default", due=False).found()
    assert {free.site for free in first} == set(map(site_id, names[:2000]))


@pytest.mark.parametrize("taken", [0, 1, 9])
def test_untaken_seeds_are_counted_early_and_late_in_a_crawl(tmp_path, taken):
    names = [f"site-{number}.org" for number in range(10)]
    seeds = [parse_seed(f"{name}/{path}", trusted=False).link() for name in names for path in "ab"]
    with closing(CrawlStorage(str(tmp_path)).open_table(create=True)) as db:
        starting.add_seeds(db, meta.sites(db), seeds)
        ids = list(map(site_id, names))
        db.among("UPDATE sites SET released_at = 1 WHERE id IN", ids[: taken + 1])
        db.among("DELETE FROM inbox WHERE site IN", ids[:taken])
        assert untaken_seeds.count(db) == (2 * taken, 20 - 2 * taken)


def test_a_site_at_its_budget_is_not_loaded_again_until_that_is_raised(gossamer, serve):
    site = serve(star(9))
    gossamer.crawl(site.url(), "--max-pages-per-site", 2)
    with closing(CrawlStorage(str(gossamer.dir)).open_table()) as db:
        starting.wake_sites(db, meta.settings(db))
        assert not claims.sites_with_work(db, 1)
    gossamer.crawl("--max-pages-per-site", 4)
    assert len(site.paths) == 4


def test_an_interrupted_first_load_leaves_no_part_of_the_list(tmp_path, monkeypatch):
    seeds = [parse_seed(f"site-{n}.org", trusted=False).link() for n in range(5000)]
    indexes, deliver = "SELECT name, sql FROM sqlite_master ORDER BY name", inbox.deliver

    def interrupted(db, *rest):
        if db.value("SELECT count(*) FROM seeds") == len(seeds):
            raise KeyboardInterrupt
        deliver(db, *rest)

    with closing(CrawlStorage(str(tmp_path)).open_table(create=True)) as db:
        before = db.rows(indexes)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(inbox, "deliver", interrupted)
            starting.add_seeds(db, meta.sites(db), seeds)
        assert not starting.has_seeds(db)
        assert db.rows(indexes) == before
        assert starting.add_seeds(db, meta.sites(db), seeds) == len(seeds)
        assert db.rows(indexes) == before
