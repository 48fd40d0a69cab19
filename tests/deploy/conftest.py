import pytest

from otel_cpt.config import Config
from otel_cpt.server import running
from tests.deploy.programs import output, program


@pytest.fixture
def data(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def server(data):
    with running(data, Config()) as started:
        yield started


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The paths of a self-signed certificate for 127.0.0.1, and of its key."""
    folder = tmp_path_factory.mktemp("tls")
    cert, key = str(folder / "tls.crt"), str(folder / "tls.key")
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1"
    output(program("openssl"), *request.split(), "-addext", names, "-out", cert, "-keyout", key)
    return cert, key
