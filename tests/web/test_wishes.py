import json

import pytest

from gossamer.web.rules.robots import Robots
from gossamer.web.rules.tdmrep import TdmRep


@pytest.mark.parametrize(
    ("lines", "refused"),
    [
        ("User-agent: *|Content-Usage: train-ai=n|Content-Usage: /a/ train-ai=y", ["/b.pdf"]),
        ("User-agent: *|Content-Usage: /a/ train-ai=y|Content-Usage: /a/ train-ai=n", ["/a/x"]),
        ("User-agent: *|content-signal: /*.pdf$\tAI-Input = no # why", ["/b.pdf"]),
        ("User-agent: *|Content-Signal: search=no, ai-train=yes, x-ai-train=no", []),
        ("User-agent: *|Content-Usage: train-ai=n, train-ai=y;q=1", []),
        ("User-agent: *|Content-Signal: ai-train=no|User-agent: gossamer|Allow: /", []),
        ("User-agent: other|Content-Signal: ai-train=no|User-agent: *|Allow: /", []),
        ("Content-Signal: ai-train=no|User-agent: *|Allow: /", ["/a/x", "/b.pdf"]),
    ],
)
def test_robots_txt_refuses_ai_by_group_and_path(lines, refused):
    robots = Robots(lines.replace("|", "\n").encode(), "gossamer")
    assert [path for path in ("/a/x", "/b.pdf") if robots.refuses_ai(path)] == refused


@pytest.mark.parametrize(
    ("rules", "reserved"),
    [
        ([("/", 1), ("/a/", 0)], ["/a/x", "/%C3%A9.pdf"]),
        ([("/a/", 0), ("/", 1)], ["/%C3%A9.pdf"]),
        ([("/é", "1"), ("/A/", 1)], ["/%C3%A9.pdf"]),
        ([("/*.pdf$", 0), ("/*", 1)], ["/a/x"]),
        ([(None, 1), ("/a", 2), ("/é", [1])], []),
    ],
)
def test_the_first_matching_rule_of_tdmrep_decides(rules, reserved):
    entries = [{"location": location, "tdm-reservation": value} for location, value in rules]
    found = TdmRep(json.dumps(entries).encode())
    assert [path for path in ("/a/x", "/%C3%A9.pdf") if found.reserves(path)] == reserved
