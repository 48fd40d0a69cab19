import pytest

from otel_cpt.store import temporary_ledger
from tests.support import cli


@pytest.fixture
def ledger():
    with temporary_ledger() as store:
        yield store


@pytest.fixture
def report(tmp_path):
    """The report on some request bodies."""

    def run(*bodies):
        for number, body in enumerate(bodies):
            (tmp_path / f"{number}.otlp").write_bytes(body)
        return cli("report", *tmp_path.glob("*.otlp"), "--format", "json").json()

    return run
