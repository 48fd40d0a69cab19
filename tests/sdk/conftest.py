import pytest

from otel_cpt.sdk import export
from tests.sdk.agents import Telemetry


@pytest.fixture
def fresh_sdk(monkeypatch):
    monkeypatch.setattr(export, "_state", export._State())


@pytest.fixture
def telemetry(fresh_sdk):
    return Telemetry()
