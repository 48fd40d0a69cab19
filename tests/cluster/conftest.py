import os

import pytest

from otel_cpt.cluster.engine import connected
from tests.cluster.programs import CREDENTIALS, LOOPBACK_RAY, NO_CLOUD, ray_cluster, seaweed


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
            patch.delenv(name)
        for name, value in (NO_CLOUD | CREDENTIALS | LOOPBACK_RAY).items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def s3(tmp_path_factory, environment):
    with seaweed(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def ray(environment):
    """The address of a cluster to which this process is connected."""
    with ray_cluster(workers=1) as cluster, connected(cluster.address):
        yield cluster.address
