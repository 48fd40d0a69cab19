from pathlib import Path

import pytest

from tests.deploy.programs import output, program
from tests.support import cli

AGENT = Path(__file__).parent / "node"


@pytest.mark.skipif(not (AGENT / "node_modules").exists(), reason="run `npm ci` in tests/deploy/node")
@pytest.mark.parametrize("exporter", ["grpc", "proto", "http"])
def test_a_node_exporter_gives_the_exact_ledger(exporter, server, data):
    address = server.grpc if exporter == "grpc" else server.http
    output(
        program("node"),
        AGENT / "agent.js",
        exporter,
        env={"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}"},
    )
    (group,) = cli("report", "--data", data, "--format", "json").json()["groups"]
    assert (group["attempts"], group["passed"], group["failed"]) == (3, 2, 1)
    assert group["cpt"] == pytest.approx((3 * 0.03 + 1 + 0.25 + 0.25) / 2)
