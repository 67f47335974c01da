import os

import pytest
from hypothesis import HealthCheck, settings

from dev.control_plane import ControlPlane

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
