import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from dev.control_plane import ControlPlane
from tests.support.judging import both_engines, rulebook
from tests.support.opa_server import OpaServer
from tierkeeper.rego.bundle import built_in_bundle
from tierkeeper.rego.opa_server import OpaServerEngine

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")

# Nothing that a test runs may find the user's own cluster.
os.environ["KUBECONFIG"] = os.devnull
os.environ.pop("KUBERNETES_SERVICE_HOST", None)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real API server. Each test module has its own."""
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane


@pytest.fixture(scope="session")
def second_engine():
    with OpaServer() as server:
        yield OpaServerEngine(built_in_bundle(), server.url, seconds=60)


@pytest.fixture(autouse=True)
def hold_the_engines_to_each_other(second_engine):
    engines = both_engines()
    engines.server, engines.budget = second_engine, engines.INPUTS_A_TEST


def pytest_unconfigure():
    """wasmtime cannot free an engine once the interpreter has begun to shut down."""
    rulebook.cache_clear()
    both_engines.cache_clear()
    gc.collect()
