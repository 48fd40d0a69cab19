import pytest

from otel_cpt.server import running


@pytest.fixture
def server(tmp_path):
    with running(tmp_path / "store", jobs=False) as started:
        yield started
