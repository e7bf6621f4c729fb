from contextlib import closing

import pytest
from support import servers
from support.server import star

HOOK = """
import time

def accept_url(url):
    time.sleep(999 if url.endswith("/1") else 0.05)
    return True
"""


@pytest.mark.timeout(300)
def test_a_hook_that_hangs_on_a_ray_node_costs_one_url(gossamer, serve, on_cluster):
    site = serve(star(20))
    (gossamer.home / "hooks.py").write_text(HOOK)
    with closing(servers.Ray("a", gossamer.env)) as ray:
        gossamer.env |= ray.env | {"GOSSAMER_ENGINE": "ray"}
        gossamer.crawl(site.url(), "--workers", 1, "--plugin", "hooks.py", "--hook-timeout", 2)
    assert sorted(site.paths) == sorted(set(site.routes) - {"/1"})
    assert "accept_url in hooks.py did not return" in gossamer.run("why", site.url("/1")).stdout
