import pytest

from otel_cpt.store import open_ledger
from tests.delivery.mocks import firing, receiving, record
from tests.delivery.traffic import LATER, fill, publisher_of, run_rules


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture
def store(tmp_path):
    with open_ledger(tmp_path / "data", create=True) as ledger:
        yield ledger


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """The path of a snapshot of `fill`, with one alert."""
    with open_ledger(tmp_path_factory.mktemp("published"), create=True) as ledger:
        fill(ledger)
        run_rules(ledger)
        record(ledger, firing(LATER))
        publisher = publisher_of(ledger)
        publisher.run(LATER)
    return publisher.path
