"""What a browser that a page has taken over could reach, as /proc shows it."""

import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from support.browser import (
    LoopbackNetwork,
    Reader,
    browser_path,
    browser_processes,
    data,
    hrefs,
    scripted,
)
from support.outside import program
from support.server import reply

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
PAGE = scripted("link('/ok')")
NOBODY = 65534


@pytest.fixture
def root():
    if os.geteuid() or Path("/proc/self/uid_map").read_text().split()[:2] != ["0", "0"]:
        pytest.skip("it needs root")
    program("setpriv")


@pytest.fixture
def open_folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


def script(path, code):
    path.write_text(f"#!/bin/sh\n{code}\n")
    path.chmod(0o755)
    return str(path)


def processes():
    return [one for main in browser_processes() for one in (main, *main.children(recursive=True))]


def renderers():
    return [one for one in processes() if "--type=renderer" in " ".join(one.cmdline())]


def is_sandboxed(process):
    """It has a process namespace of its own, and one more filter of system calls than we have."""

    def facts(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        return Path(f"/proc/{pid}/ns/pid").readlink(), status.split("Seccomp_filters:")[1].split()[
            0
        ]

    return all(its != ours for its, ours in zip(facts(process.pid), facts("self"), strict=True))


def test_the_browser_inherits_no_secret(serve, monkeypatch, open_folder):
    for name in ("AWS_SECRET_ACCESS_KEY", "WIKI_PASSWORD", "LC_SECRET"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    # Chromium writes its title over what /proc shows of its environment, so a wrapper copies it.
    code = f'cat /proc/$$/environ > {open_folder}/environ; exec {browser_path()} "$@"'
    site = serve({"/": scripted("link('/' + new Date().getTimezoneOffset())")})
    with closing(Reader(path=script(open_folder / "browser", code))) as reader:
        assert hrefs(*reader.read(site, "/")) == ["/-540"]
    environment = (open_folder / "environ").read_text()
    assert "TZ=Asia/Tokyo" in environment and "hunter2" not in environment


def test_frames_of_other_sites_have_their_own_processes_and_use_our_network(serve):
    top, outer, inner = serve(), serve(), serve()
    frame = '<iframe src="{}"></iframe>'.format
    top.routes = {"/": scripted("", frame(outer.url())), "/back": scripted("link('/returned')")}
    outer.routes = {
        "/": scripted(
            "load('/name').then(link)", '<script src="/a.js"></script>' + frame(inner.url())
        ),
        "/a.js": reply("new Worker('/worker.js')", type="text/javascript"),
        "/worker.js": reply("fetch('/from-worker')", type="text/javascript"),
        "/name": data("/outer"),
    }
    inner.routes = {
        "/": scripted("location = '/next'"),
        "/next": scripted("load('/name').then(link)", frame(top.url("/back"))),
        "/name": data("/inner"),
    }
    with closing(Reader()) as reader:
        for _ in ("a new tab", "a used tab"):
            network = LoopbackNetwork(top, outer, inner)
            [page] = reader.read(top, "/", network=network)
            assert all(word in page.html for word in (b"/outer", b"/inner", b"/returned"))
            assert outer.url("/from-worker") in [request.url for request in network.asked]
            assert len(renderers()) >= 3
    assert len(top.log + outer.log + inner.log) == 2 * len(network.asked)


@pytest.mark.parametrize("place", ["the system", "a closed home"])
def test_root_starts_it_as_nobody_in_its_sandbox(root, serve, tmp_path, monkeypatch, capfd, place):
    path = browser_path()
    if place == "a closed home":
        installed = Path("/usr/lib/chromium")
        if not (installed / "chromium-headless-shell").exists():
            pytest.skip("Debian's chromium-headless-shell is not installed")
        tmp_path.chmod(0o700)
        same_disk = installed.stat().st_dev == tmp_path.stat().st_dev
        shutil.copytree(
            installed, tmp_path / "chrome", copy_function=os.link if same_disk else shutil.copy
        )
        path = str(tmp_path / "chrome" / "chromium-headless-shell")
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with closing(Reader(path=path)) as reader:
        assert hrefs(*reader.read(serve({"/": PAGE}), "/")) == ["/ok"]
        assert {number for one in processes() for number in (*one.uids(), *one.gids())} == {NOBODY}
        assert renderers() and all(map(is_sandboxed, renderers()))
    assert capfd.readouterr().err == ""


def test_a_browser_that_only_root_can_run_keeps_its_sandbox(root, serve, tmp_path, capfd):
    tmp_path.chmod(0o700)
    with closing(
        Reader(path=script(tmp_path / "browser", f'exec {browser_path()} "$@"'))
    ) as reader:
        assert hrefs(*reader.read(serve({"/": PAGE}), "/")) == ["/ok"]
        assert renderers() and all(map(is_sandboxed, renderers()))
    assert "only as root" in capfd.readouterr().err


def test_a_system_without_a_sandbox_renders_and_says_so_once(root, serve, open_folder, capfd):
    flags = "--disable-namespace-sandbox --disable-setuid-sandbox"
    path = script(open_folder / "browser", f'exec {browser_path()} {flags} "$@"')
    for _ in range(2):
        with closing(Reader(path=path)) as reader:
            assert hrefs(*reader.read(serve({"/": PAGE}), "/")) == ["/ok"]
            assert {one.uids().real for one in processes()} == {NOBODY}
    assert capfd.readouterr().err.count("only without its sandbox, so") == 1
