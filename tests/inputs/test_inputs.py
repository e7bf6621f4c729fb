from itertools import product

import pytest

from gossamer.errors import UsageError
from gossamer.inputs.config import read_config
from gossamer.inputs.seeds import _parse_unusual, parse_seed, seeds_from_file
from gossamer.model.urls import Flag
from gossamer.units import parse_duration, parse_size

CLEAN = ["https://a.org/", "https://b.org/x,y"]


@pytest.fixture
def saved(tmp_path):
    def save(content, encoding="utf-8"):
        (path := tmp_path / "file").write_bytes(content.encode(encoding))
        return str(path)

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        "https://a.org/\r\n\r\n# later\r\n  https://b.org/x,y  # this too\r\n",
        "a.org\rHTTPS://B.ORG/x,y",
        "\"https://a.org\",\n'https://b.org/x,y'\n",
        "“https://a.org”\n<https://b.org/x,y>\xa0",
        'name,URL\n"A, Inc.",a.org\n,,\nB,"https://b.org/x,y"\n',
        "sep=;\nrank;domain\n1;a.org\n2;b.org/x,y\n",
        "1,a.org\n2,b.org/x,y\n",
        "url\nhttps://a.org/ https://b.org/x,y\n",
    ],
)
def test_seed_lists_as_people_save_them(saved, content, encoding):
    warnings = []
    assert [
        seed.url for seed in seeds_from_file(saved(content, encoding), warnings.append)
    ] == CLEAN
    assert not warnings


def test_bad_lines_are_numbered_and_the_rest_run(saved):
    warnings = []
    path = saved("htp://a.org\nb.org\nsee notes\nhttps://c.org/é\nftp://me:secret@d.org", "cp1252")
    assert [seed.url for seed in seeds_from_file(path, warnings.append)] == ["https://b.org/"]
    assert [line.split()[2] for line in warnings] == ["1:", "3:", "4:", "5:"]
    assert "UTF-8" in warnings[2] and "secret" not in warnings[3]


@pytest.mark.parametrize(
    ("text", "trusted"),
    [("intranet.example", False), ("10.0.0.1:81", True), ("localhost:8000", True)],
)
def test_a_name_in_a_list_is_not_trusted(text, trusted):
    assert bool(parse_seed(text, trusted=False).flags & Flag.TRUSTED) == trusted


def test_plain_seeds_are_read_as_the_url_parser_reads_them():
    hosts = "e.org a.b-c.E.org xn--a.org a.localhost localhost 1.2.3.4 1.2.3.256 01.2.3.4 1.2.3 a.1 e.org."
    ports = [
        "",
        *(
            f":{n}"
            for n in ["0", "8", "80", "080", "443", "800", "8443", "59999", "65535", "65536"]
        ),
    ]
    paths = [
        "",
        *["/", "/a", "/a/", "//a", "/a/../b", "/./", "/a.b/~c", "/a/..", "/a?b", "/a#b"],
        "/" + "a" * 9000,
    ]

    def outcome(parse, text):
        try:
            return parse(text, trusted=False)
        except ValueError as error:
            return str(error)

    for parts in product(["", "http://", "https://"], hosts.split(), ports, paths):
        text = "".join(parts)
        assert outcome(parse_seed, text) == outcome(_parse_unusual, text), text


def test_config_with_a_section_for_a_site(saved):
    values, _ = read_config(
        saved('max-pages = "1,000"\r\nexclude = "a"\r\n[sites.www.e.org]\r\ndelay = 2', "utf-8-sig")
    )
    assert (values["max_pages"], values["exclude"], values["sites"]["e.org"].delay) == (
        1000,
        ("a",),
        2,
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("max_page = 1", 'did you mean "max_pages"'),
        ("delay = -1", "not a duration"),
        ("delay = ", "not valid TOML"),
        ('[sites."e.org"]\ndealy = 1', 'did you mean "delay"'),
        ('[sites."a.e.org"]\ndelay = 1', 'write "e.org"'),
    ],
)
def test_a_mistake_in_a_config_is_named(saved, content, message):
    with pytest.raises(UsageError, match=message):
        read_config(saved(content))


def test_units():
    assert (parse_duration("1h30m"), parse_size("1.5 GB"), parse_size("2KiB")) == (
        5400,
        1_500_000_000,
        2048,
    )


def test_a_row_that_starts_with_a_spreadsheet_error_is_no_comment(tmp_path):
    (tmp_path / "list.csv").write_text(
        "rank,domain\n#N/A,example.org\n#REF!,example.com\n# a note\n"
    )
    assert len(seeds_from_file(str(tmp_path / "list.csv"), pytest.fail)) == 2
