import subprocess
import sys

import pytest

from otel_cpt.sdk.exporters import _transport
from otel_cpt.server import running
from tests.sdk.agents import script


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_one_call_exports_and_another_process_grades(tmp_path, monkeypatch, transport):
    agent = """
    import sys
    otel_cpt.setup(sys.argv[1], service="desk", config="v1", environment="prod")
    otel_cpt.setup(sys.argv[1], service="desk", config="v1", environment="prod")
    with otel_cpt.task("a"): chat()
    """
    grader = """
    import sys
    otel_cpt.setup(sys.argv[1], config="a-later-release", environment="prod")
    otel_cpt.verdict("a", True, by="human")
    """
    if transport == "grpc":
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with running(tmp_path / "store", jobs=False) as server:
        for program in (agent, grader):
            command = [sys.executable, script(tmp_path, program), f"http://{getattr(server, transport)}"]
            assert subprocess.run(command, capture_output=True).stderr == b""
        calls = server.store.query("SELECT service, environment, config, outcome FROM calls")
        assert server.health.accepted == {"traces": 3, "logs": 1}
    assert calls.to_pylist() == [
        {"service": "desk", "environment": "prod", "config": "v1", "outcome": "pass"}
    ]


@pytest.mark.parametrize(
    ("endpoint", "variables", "transport"),
    [
        (None, {}, "http"),
        ("http://host:4317", {}, "grpc"),
        ("http://host:4318/", {"PROTOCOL": "grpc"}, "http"),
        (None, {"ENDPOINT": "http://host:4317"}, "grpc"),
        (None, {"ENDPOINT": "http://host:4317", "PROTOCOL": "http/protobuf"}, "http"),
        (None, {"PROTOCOL": "http/protobuf", "TRACES_PROTOCOL": "grpc"}, "grpc"),
    ],
)
def test_the_transport_follows_the_port_and_the_variables(monkeypatch, endpoint, variables, transport):
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    assert _transport("traces", endpoint) == transport
