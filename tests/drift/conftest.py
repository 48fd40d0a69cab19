import pytest

from otel_cpt.store import open_ledger


@pytest.fixture
def store(tmp_path):
    with open_ledger(tmp_path / "data", create=True) as ledger:
        yield ledger
