"""The modules that run compiled, or as Python where there was no compiler."""

import gzip
import runpy
from base64 import b32encode
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from ada_url import URL, join_url
from hypothesis import given
from hypothesis import strategies as st


@pytest.fixture(scope="module", params=["installed", "source"])
def code(request):
    names = {}
    for name in ("web.urls.parts", "fetch.fields", "storage.framing"):
        module = import_module(f"gossamer.{name}")
        source = Path(module.__file__).with_name(f"{name.rpartition('.')[2]}.py")
        names |= runpy.run_path(str(source)) if request.param == "source" else vars(module)
    return SimpleNamespace(**names)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


@pytest.mark.parametrize(
    "origin", ["http://a", "https://a.b:81", "http://[::1]", "http://[::1]:81"]
)
@pytest.mark.parametrize("target", ["/", "/a:b/c.d", "/a?b/c:d"])
def test_a_url_is_taken_apart_as_the_parser_does_it(code, origin, target):
    parsed = URL(url := origin + target)
    assert (code.origin_of(url), code.path_of(url)) == (origin, target)
    assert code.directory_of(url) == join_url(url, ".")
    assert code.authority_of(url) == code.authority_of(origin) == parsed.host
    assert (code.hostname_of(url), code.port_of(url)) == (parsed.hostname, int(parsed.port or 80))


@given(made_of(*"aAb: \t\r\n\xe9\xa0", "\nA:", "\r\n"))
def test_header_lines_are_split_at_their_first_colon(code, text):
    values = {}
    for name, colon, value in (line.partition(":") for line in text.split("\n")[1:]):
        if colon:
            values.setdefault(name.rstrip().lower(), []).append(value.strip(" \t\r"))
    assert code.read_fields(text) == {name: "\n".join(own) for name, own in values.items()}


@given(st.binary(min_size=20, max_size=20))
def test_a_digest_is_in_base_32(code, digest):
    assert code.digest_label(digest) == f"sha1:{b32encode(digest).decode()}"


@pytest.mark.parametrize("size", [1, 0xFFFF, 0x10000, 2 * 0xFFFF])
def test_a_stored_member_is_gzip(code, size):
    data = (bytes(range(251)) * 600)[:size]
    assert gzip.decompress(code.stored_member(data)) == data
