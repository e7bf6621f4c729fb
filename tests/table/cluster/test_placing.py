from mmdb_writer import MMDBWriter
from netaddr import IPSet
from support.program import wait_for

from gossamer.synthetic import SyntheticWeb


def sources(web, site):
    return [hit.source for hit in web.log if hit.site == site]


def test_a_worker_that_joins_gets_its_share_and_host_delays_hold(gossamer, on_cluster):
    with SyntheticWeb(8, 8000, 0, own_addresses=True, latency=0.05) as web:
        gossamer.crawl(*web.seeds, "--engine", "none", "--delay", 0.2, "--connections", 2)
        gossamer.start("worker", "--bind", "127.0.1.1")
        wait_for(lambda: len(web.log) > 50)
        gossamer.start("worker", "--bind", "127.0.1.2")
        wait_for(lambda: len({hit.site for hit in web.log if hit.source == "127.0.1.2"}) >= 3)
        assert "worker 1 to 2 (load" in gossamer.run("cluster").stdout
    for site in range(8):
        times = [hit.time for hit in web.log if hit.site == site]
        assert len(times) <= (times[-1] - times[0]) / 0.2 + 2


def test_sites_go_to_their_nearest_region_or_their_pin_and_outlive_it(gossamer, on_cluster):
    hints = MMDBWriter()
    hints.insert_network(
        IPSet(["127.9.0.2/32"]), {"country": {"iso_code": "DE"}, "continent": {"code": "EU"}}
    )
    hints.to_db_file(gossamer.home / "hints.mmdb")

    def latency(site, source):
        return 0.05 if source == "127.0.1.2" else 0.25

    with SyntheticWeb(3, 9000, 0, own_addresses=True, latency=latency) as web:
        gossamer.crawl(
            *web.seeds,
            "--engine",
            "none",
            "--delay",
            0.1,
            "--placement",
            "nearest",
            "--geoip",
            "hints.mmdb",
        )
        gossamer.run("site", "set", web.host(2), "--region", "us")
        gossamer.start("worker", "--region", "us", "--bind", "127.0.1.1")
        wait_for(lambda: all(sources(web, site) for site in range(3)))
        near = gossamer.start("worker", "--region", "eu", "--bind", "127.0.1.2")
        wait_for(
            lambda: all(sources(web, site)[-40:] == ["127.0.1.2"] * 40 for site in (0, 1)), near
        )
        assert set(sources(web, 2)) == {"127.0.1.1"}
        near.terminate()
        wait_for(lambda: all(sources(web, site)[-1] == "127.0.1.1" for site in (0, 1)))
