"""A test that waits for a command in vain says what the command said."""

import pytest
from support.program import wait_for
from support.server import star


def test_a_wait_ends_with_the_error_of_a_command_that_has_exited(gossamer):
    crawl = gossamer.start("crawl", "--no-such-flag")
    with pytest.raises(AssertionError, match=r"(?s)exited with 2.*--no-such-flag"):
        wait_for(lambda: False, crawl)


def test_a_wait_that_times_out_shows_what_a_running_command_has_said(gossamer, serve):
    site = serve(star(100))
    crawl = gossamer.start("crawl", site.url())
    wait_for(lambda: site.paths, crawl)
    with pytest.raises(AssertionError, match=r"(?s)never happened.*Scope"):
        wait_for(lambda: False, crawl, seconds=0)
