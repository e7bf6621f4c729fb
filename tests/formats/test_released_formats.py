"""A crawl that a release stored opens whole, gives the same answers, and resumes."""

import pytest
from support import released
from support.server import Site


@pytest.fixture
def release_answers(gossamer, on_either_table):
    """Unpacks the crawl of format 1, and gives what that release said of it."""
    answers = released.unpack(1, gossamer.dir)
    if table := gossamer.env.get("GOSSAMER_TABLE"):
        (gossamer.dir / "table.sqlite").unlink()
        released.restore(1, table, str(gossamer.dir))
    return answers


def without_new_fields(now, then):
    """Later releases may add fields to an answer, but may not change or drop one."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: without_new_fields(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_fields, now, then))
    return now


def test_a_crawl_of_format_1_gives_the_same_answers(gossamer, release_answers):
    assert without_new_fields(released.answers(gossamer), release_answers) == release_answers
    gossamer.assert_archive_is_sound()


# One test for both tables, as only one server can listen at the address in the stored URLs.
def test_a_crawl_of_format_1_resumes_and_rolls_back(gossamer, postgres):
    site = Site(released.routes(2), released.ADDRESS, port=released.PORT)
    try:
        for folder, table in (("embedded", ""), ("shared", postgres.new_database())):
            gossamer.dir = gossamer.home / folder
            then = released.unpack(1, gossamer.dir)
            gossamer.env |= {"GOSSAMER_DIR": str(gossamer.dir), "GOSSAMER_TABLE": table}
            if table:
                released.restore(1, table, str(gossamer.dir))
            site.log.clear()
            resume_and_roll_back(gossamer, site, then)
    finally:
        site.close()


def resume_and_roll_back(gossamer, site, then):
    gossamer.crawl("--max-pages", "none")
    assert sorted(site.paths) == released.LATE_PAGES[2:]
    assert {request.header("Cookie") for request in site.log} == {"visitor=1"}
    assert gossamer.json("status")["complete"]
    news = site.url("/docs/news")
    assert gossamer.lines("history", news) == then[f"history {news}"]
    (gossamer.home / "job.py").write_text(released.JOB)
    assert gossamer.json("map", "job.py:lengths")["pages"] == 4
    urls = released.QUERIES[3]
    assert gossamer.lines("sql", urls, "--at", "first") == then[f"sql {urls} --at first"]
    gossamer.run("rollback", "first")
    assert gossamer.lines("sql", urls) == then[f"sql {urls} --at first"]
    gossamer.run("check")
