from contextlib import closing

import pytest
from support import servers
from support.program import wait_for

from gossamer.jobs.locality import Distance, SegmentCopies, nearest_pair
from gossamer.synthetic import SyntheticWeb

JOB = """
import os, pathlib, time
marks = pathlib.Path({marks!r})

def steady(page):
    return {{"words": len(page.text.split())}}

def fragile(page):
    time.sleep(0.03)
    with (marks / "pages").open("a") as log:
        log.write(".")
    if page.url.endswith("/p/7") and not (marks / "died").exists():
        (marks / "died").touch()
        os._exit(1)
    return steady(page)
"""


def test_a_task_goes_to_a_copy_then_to_its_rack_then_anywhere():
    tasks = [SegmentCopies({"a1"}, "a"), SegmentCopies({"b1"}, "b")]
    assert nearest_pair(tasks, {"c1": "c", "a2": "a", "b1": "b"}) == (1, "b1", Distance.NODE)
    assert nearest_pair(tasks, {"c1": "c", "b2": "b"}) == (1, "b2", Distance.RACK)
    assert nearest_pair(tasks, {"c1": "c"}) == (0, "c1", Distance.FAR)


@pytest.mark.timeout(400)
def test_a_job_survives_a_task_a_node_and_a_rack_with_the_same_rows(gossamer, on_cluster):
    (gossamer.home / "job.py").write_text(JOB.format(marks=str(gossamer.home)))
    with (
        closing(servers.Ray("aabb", gossamer.env)) as ray,
        SyntheticWeb(8, 600, own_addresses=True) as web,
    ):
        gossamer.env |= ray.env | {"GOSSAMER_ENGINE": "ray"}
        (gossamer.home / "hooks.py").write_text("def extract(page): return {'title': page.title}")
        gossamer.crawl(*web.seeds, "--workers", 2, "--plugin", "hooks.py")
        assert gossamer.sql("select count(distinct title) from items") == [(600,)]
        assert gossamer.sql("select count(*) >= 600 from metadata") == [(True,)]
        # One task at a time, so that the nearest node is always free.
        read = gossamer.json("map", "job.py:steady", "--workers", 1)["bytes_read"]
        assert read["node"] > 0 and read["rack"] == read["archive"] == 0

        job = gossamer.start("map", "job.py:fragile", "--checkpoint", "quarter")
        log = gossamer.home / "pages"
        for pages, nodes in ((100, [0]), (250, [2, 3])):
            wait_for(lambda pages=pages: log.exists() and log.stat().st_size > pages, job)
            for node in nodes:
                ray.kill_node(node)
        output, errors = job.communicate()
        assert job.returncode == 0 and "retried" in output, errors
    rows = gossamer.sql("select url, words from steady order by 1")
    assert len(rows) == 600 and (gossamer.home / "died").exists()
    assert gossamer.sql("select url, words from fragile order by 1") == rows
