import gc
import os
import subprocess
import sys
from collections import defaultdict
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings
from support import fork_server, outside, servers
from support.names import Names
from support.program import Gossamer
from support.server import Site

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def gossamer(tmp_path, request):
    program = Gossamer(tmp_path, may_fork=not request.node.get_closest_marker("cold_start"))
    yield program
    program.end_all()


@pytest.fixture(autouse=True)
def forked_workers(request, monkeypatch):
    if not request.node.get_closest_marker("cold_start"):
        monkeypatch.setattr(subprocess, "Popen", fork_server.WorkerPopen)


@pytest.fixture
def serve():
    sites = []

    def start(routes=(), **options):
        sites.append(Site(routes, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def compiled_modules():
    outside.require_compiled_modules()


@pytest.fixture
def names():
    server = Names()
    yield server
    server.close()


@pytest.fixture(scope="session")
def postgres():
    # It would keep visiting the databases of the tests that have ended.
    with closing(servers.Postgres("autovacuum=off")) as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory, worker_id):
    own = tmp_path_factory.getbasetemp()
    with servers.shared_s3(own if worker_id == "master" else own.parent) as server:
        yield server


@pytest.fixture
def on_cluster(gossamer, postgres, s3):
    """Points the commands at a new PostgreSQL database and a new S3 prefix."""
    gossamer.env |= s3.env | {
        "GOSSAMER_TABLE": postgres.new_database(),
        "GOSSAMER_ARCHIVE": s3.new_prefix(),
    }


@pytest.fixture(params=["sqlite", "postgres"])
def on_either_table(request, gossamer):
    if request.param == "postgres":
        table = request.getfixturevalue("postgres").new_database()
        gossamer.env |= {"GOSSAMER_TABLE": table, "GOSSAMER_ARCHIVE": str(gossamer.dir)}


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Every test process imports every test file, which is slow unless their code is kept."""
    sys.dont_write_bytecode = False
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()  # the garbage collector need not keep visiting what the imports have made
        gc.set_threshold(20_000, 5, 5)
        gc.enable()


def pytest_collection_modifyitems(items):
    """The tests that need a longer timeout start first, so that none runs alone at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


def pytest_terminal_summary(terminalreporter):
    """Gives each reason for skipping once, where -rs would repeat it for hundreds of tests."""
    skipped = defaultdict(list)
    for report in terminalreporter.stats.get("skipped", []):
        skipped[report.longrepr[2].removeprefix("Skipped: ")].append(report.fspath)
    if skipped:
        terminalreporter.section("skipped tests")
    for reason, paths in sorted(skipped.items()):
        terminalreporter.line(reason, yellow=True)
        terminalreporter.line(f"    {len(paths)} in {', '.join(sorted(set(paths)))}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Where every program has been installed, a test that misses one fails."""
    report = yield
    if (
        report.skipped
        and os.environ.get("TESTS_NEED_ALL_PROGRAMS")
        and "not installed" in str(report.longrepr)
    ):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    # SeaweedFS sends its status before it reads a file, so only its log says why a body broke off.
    if report.failed and call.when == "call" and (s3 := item.funcargs.get("s3")):
        report.sections.append(("errors of the S3 server", s3.latest_errors()))
    return report
