import pytest

from otel_cpt.store import temporary_ledger


@pytest.fixture
def ledger():
    with temporary_ledger() as store:
        yield store
