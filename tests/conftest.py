import pytest
from hypothesis import HealthCheck, settings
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
def gossamer(tmp_path):
    program = Gossamer(tmp_path)
    yield program
    program.end_all()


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
def names():
    server = Names()
    yield server
    server.close()
