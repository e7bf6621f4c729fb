"""An argument of a wrong type is named, in every function of the Python API."""

import inspect
import re
from datetime import timedelta
from decimal import Decimal

import pytest
from support.server import reply

import gossamer as api

URL = "http://127.0.0.1:9/"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cookies", {"session": "secret"}),
        ("auth", ["me", "secret"]),
        ("auth", ("me", 5)),
        ("headers", [("Authorization", "secret")]),
        ("headers", {"Authorization": b"secret"}),
        ("proxy", {"https": "http://me:secret@127.0.0.1:9"}),
        ("sites", {5: {"delay": 1}}),
        ("plugins", 5),
        ("refresh", "no"),
        ("user_agent", b"bytes"),
        ("exclude", lambda url: True),
        *((name, 5) for name in ("seeds", "dir", "config", "table", "archive", "engine")),
    ],
)
@pytest.mark.parametrize("start", [api.crawl, api.stream])
def test_a_crawl_names_its_wrong_argument(tmp_path, start, name, value):
    with pytest.raises(api.UsageError, match=f"^{name}: expected") as raised:
        start(**{"seeds": URL, "dir": tmp_path / "crawl", name: value})
    assert isinstance(raised.value, TypeError) and "secret" not in str(raised.value)
    assert not (tmp_path / "crawl").exists()


def test_python_values_work_and_each_method_names_a_wrong_one(tmp_path, serve):
    site = serve({"/": reply("<p>Home")})
    crawl = api.crawl(
        iter([site.url()]),
        tmp_path / "crawl",
        delay=timedelta(0),
        max_pages=Decimal(5),
        exclude={re.compile("x")},
        headers=["From: me"],
    )
    assert site.log[-1].header("From") == "me"
    assert crawl.prune(keep_for=timedelta(days=1), dry_run=True) is not None

    tried = 0
    for method_name, method in inspect.getmembers(crawl, inspect.ismethod):
        parameters = {} if method_name[0] == "_" else inspect.signature(method).parameters
        required = {
            name: "text"
            for name, parameter in parameters.items()
            if parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD
        }
        for name in parameters:
            with pytest.raises(TypeError, match=f"^{name}: expected .*, not object$"):
                method(**required | {name: object()})
            tried += 1
    assert tried > 40


@pytest.mark.parametrize("name", api.__all__)
def test_every_exported_name_exists(name):
    assert getattr(api, name)
