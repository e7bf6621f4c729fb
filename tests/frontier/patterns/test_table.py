"""A site's table of patterns, as it is stored and bounded."""

import msgspec
from support.learner import fetch_of, new_learner

from gossamer.frontier.patterns.learner import Learner
from gossamer.frontier.patterns.rules import Choice
from gossamer.frontier.stored import SavedState
from gossamer.model.urls import Flag, Url

EDIT = "e.org/w?do=edit&page=*"
STORED_BY_FORMAT_2 = {
    "traps": ["e.org/cal?year"],
    "rules": {
        "evidence": {
            EDIT: [32, 0, 5, 4, 11, 77, False],
            "e.org/shop?sort=…": [12, 0, 0, 0, 3, 0, True],
            "e.org/doc?n=N": [0, 2, 0, 9, 11, 0, False],
        },
        "leads": {5: [["e.org/list?from=N"], 4]},
        "has_indexed_pages": True,
    },
}


def loaded(stored):
    state = msgspec.msgpack.decode(msgspec.msgpack.encode(stored), type=SavedState)
    return Learner(state.rules, state.traps, is_lean=True)


def test_what_format_2_stored_holds_also_after_it_is_saved_again():
    learner = loaded(STORED_BY_FORMAT_2)
    for one in (learner, loaded({"rules": learner.table.saved(), "traps": ["e.org/cal?year"]})):
        edit = Url("http://e.org/w?page=Fern&do=edit", 1, referer="http://e.org/wiki/Fern")
        edit.flags = Flag.DEMOTED
        assert one.rules.choose(edit) == (Choice.SKIP, EDIT)
        assert one.rules.choose(Url("http://e.org/shop?sort=up", 2))[0] == Choice.DEMOTE
        assert one.rules.cuts("http://e.org/cal?year=3000") == "e.org/cal?year"
        assert list(one.table.to_requeue) == ["e.org/doc?n=N"]
        assert one.table.hubs[5].patterns == ["e.org/list?from=N"] and one.table.has_indexed_pages


def test_a_flood_of_new_patterns_does_not_push_out_a_trap():
    learner = new_learner(["e.org/cal?year"])
    for n in range(3000):
        folder = "".join(chr(ord("a") + int(digit)) for digit in str(n))
        url = Url(f"http://e.org/{folder}/a.html", n)
        learner.observe(fetch_of(url, f"<p>Page {n * 7919}".encode()), known_urls=n)
    assert len(learner.table.rows) < 2500
    assert learner.rules.cuts("http://e.org/cal?year=3000")
