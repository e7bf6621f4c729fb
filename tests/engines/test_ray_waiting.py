"""A crawl on Ray says why it waits. Ray's own calls are replaced, so no cluster is needed."""

import pytest
from support.server import star

SCRIPT = """
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

ray = sys.modules["ray"] = MagicMock()
ray.exceptions.RayError = type("RayError", (Exception,), {})
node = {"NodeID": "a", "Alive": True, "Labels": {}, "Resources": {"CPU": int(sys.argv[1])}}
ray.nodes.return_value = [node]
ray.wait = lambda calls, **options: (calls, [])
ray.get = lambda call: call

from gossamer.api import run
from gossamer.cli.main import main
from gossamer.engines import ray_crawl
from gossamer.errors import Unavailable

# --engine ray would also ask for a shared table and archive.
run.LocalEngine = lambda config, db, lock, say: ray_crawl.RayEngine(config, db, say)
ray_crawl.LocalEngine = MagicMock(side_effect=Unavailable("the table does not answer"))
actor = MagicMock(run=SimpleNamespace(remote=ray_crawl._Host().run))
ray.remote.return_value.options.return_value.remote.return_value = actor
sys.stderr = sys.stdout
main(sys.argv[2:])
"""


@pytest.mark.parametrize(
    ("cpus", "cause"),
    [(0, "no Ray node has a CPU"), (1, "a worker on Ray cannot start: the table does not answer")],
)
def test_a_crawl_that_cannot_start_a_worker_says_so_once(gossamer, serve, cpus, cause):
    words = ("crawl", serve(star(1)).url(), "--max-time", 3)
    assert gossamer.python("-c", SCRIPT, cpus, *words).count(f"waiting, as {cause}") == 1
