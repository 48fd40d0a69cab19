import pytest

from otel_cpt.store import open_ledger
from tests.delivery.mocks import receiving


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture
def store(tmp_path):
    with open_ledger(tmp_path / "data", create=True) as ledger:
        yield ledger
