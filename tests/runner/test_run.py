import json
import shlex
import signal
import subprocess
import sys

import pytest

from otel_cpt.runner.variables import exporting_to
from otel_cpt.server import running
from otel_cpt.store import open_ledger
from tests.sdk.agents import script
from tests.support import DATA, cli


def run(*arguments):
    return cli("run", "--format", "json", *arguments)


def figures(result, *names):
    return [tuple(group[name] for name in names) for group in result.json()["groups"]]


def test_it_labels_reports_keeps_and_passes_the_status_on(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    monkeypatch.setenv("OTEL_CPT_SEND_TOKEN", "for-the-real-server")
    agent = script(
        tmp_path,
        """
        otel_cpt.setup(config="in-code", type="support")
        for name, passed in [("a", True), ("b", False)]:
            with otel_cpt.task(name) as t:
                chat()
                t.verify(passed)
        print("not JSON")
        raise SystemExit(3)
        """,
    )
    store = tmp_path / "store"
    result = run(
        "--data", store, "--config", "v 1,=", "--run", "r", "--repeat", 2, "--", sys.executable, agent
    )
    assert result.code == 3
    assert figures(result, "task_type", "config", "attempts", "passed", "cpt") == [
        ("support", "v 1,=", 4, 2, 0.06)
    ]
    with open_ledger(store) as ledger:
        rows = ledger.query("SELECT run_id || task_id || repeat AS key FROM attempts ORDER BY 1")
    assert rows["key"].to_pylist() == ["ra1", "ra2", "rb1", "rb2"]


def test_a_grpc_exporter_built_in_code_and_a_store_that_serve_holds(tmp_path):
    agent = script(
        tmp_path,
        """
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
        labels = {"cpt.task.id": "plain", "cpt.outcome": "pass"}
        with provider.get_tracer("app").start_as_current_span("task", attributes=labels):
            chat()
        """,
    )
    with running(tmp_path / "store", jobs=False) as server:
        result = run("--data", tmp_path / "store", "--", sys.executable, agent)
        assert (result.code, figures(result, "cpt")) == (0, [(0.03,)])
        assert server.store.query("SELECT task_id FROM attempts").to_pylist() == [{"task_id": "plain"}]


def test_process_pool_workers_and_a_second_exporter_lose_and_repeat_nothing(tmp_path):
    agent = script(
        tmp_path,
        """
        import multiprocessing
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor

        @otel_cpt.task(lambda name: name)
        def solve(name):
            chat()
            otel_cpt.verify(True)

        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(solve, range(4))
        trace.set_tracer_provider(TracerProvider())
        trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
        solve("twice exported")
        """,
    )
    assert figures(run("--", sys.executable, agent), "attempts", "agent_cost") == [(5, 0.15)]


# What Claude Code sent, with the labels that it would have taken from the environment.
CLAUDE_CODE = f"""
import os, sys, time, urllib.parse, urllib.request
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

assert os.environ["CLAUDE_CODE_ENABLE_TELEMETRY"] == "1" and os.environ["OTEL_LOGS_EXPORTER"] == "otlp"
with open({str(DATA / "captures/claude-code/001.logs.pb")!r}, "rb") as capture:
    request = ExportLogsServiceRequest.FromString(capture.read())
for logs in request.resource_logs:
    others = [pair for pair in logs.resource.attributes if not pair.key.startswith("cpt.")]
    del logs.resource.attributes[:]
    logs.resource.attributes.extend(others)
    for key, value in urllib.parse.parse_qsl(os.environ["OTEL_RESOURCE_ATTRIBUTES"], separator=","):
        logs.resource.attributes.add(key=key).value.string_value = value
    for record in logs.scope_logs[0].log_records:
        record.time_unix_nano = record.observed_time_unix_nano = time.time_ns()
        others = [pair for pair in record.attributes if not pair.key.startswith("cpt.")]
        del record.attributes[:]
        record.attributes.extend(others)
url = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/logs"
headers = {{"content-type": "application/x-protobuf"}}
urllib.request.urlopen(urllib.request.Request(url, iter([request.SerializeToString()]), headers))
sys.exit(int(sys.argv[1]))
"""


@pytest.mark.parametrize(
    ("status", "verify", "outcomes"),
    [
        (0, [], (0, 0, 1)),
        (1, [], (0, 1, 0)),
        (1, ["--verify", "true"], (1, 0, 0)),
        (0, ["--verify", "true && false"], (0, 1, 0)),
    ],
)
def test_a_program_that_knows_no_tasks_is_graded_from_outside(status, verify, outcomes):
    result = run("--task", "fix-login", *verify, "--", sys.executable, "-c", CLAUDE_CODE, status)
    assert result.code == status
    assert figures(result, "passed", "failed", "unverified", "uncosted") == [(*outcomes, 0)]
    assert result.json()["totals"]["model_calls"] == 2


def test_it_fails_with_the_fix_when_nothing_arrives():
    result = run("--task", "a", "--verify", "true", "--", "true")
    assert (result.code, result.out) == (1, "")
    assert "no telemetry arrived" in result.err and "Instrument the model client" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--"], "name a command"),
        (["--", "no-such-program"], "cannot run 'no-such-program'"),
        (["--verify", "true", "--", "true"], "needs --task"),
        (["--repeat", "0", "--", "true"], "1 or more"),
        (["--config", "", "--", "true"], "config is empty"),
        (["--task", "a", "--verify", "no-such-program", "--", "true"], "no verdict"),
    ],
)
def test_a_mistake_is_a_usage_error(arguments, message):
    result = run(*arguments)
    assert result.code == 2 and message in result.err


def test_a_run_that_is_told_to_stop_reports_what_it_spent(tmp_path):
    agent = script(
        tmp_path,
        """
        import time
        with otel_cpt.task("a"):
            chat()
            otel_cpt.flush()
            print("working", flush=True)
            time.sleep(60)
        """,
    )
    command = shlex.split("-m otel_cpt run --format json --repeat 3 --")
    process = subprocess.Popen(
        [sys.executable, *command, sys.executable, agent], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    assert process.stderr.readline() == b"working\n"
    process.terminate()
    out, _ = process.communicate()
    assert process.returncode == 128 + signal.SIGTERM
    assert [(group["unverified"], group["agent_cost"]) for group in json.loads(out)["groups"]] == [(1, 0.03)]


def test_settings_for_another_backend_do_not_reach_the_command():
    inherited = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "elsewhere",
        "OTEL_EXPORTER_OTLP_HEADERS": "key=secret",
        "OTEL_SDK_DISABLED": "true",
        "OTEL_BSP_SCHEDULE_DELAY": "1",
        "NO_PROXY": "intranet",
    }
    variables = exporting_to("here", inherited)
    assert inherited.keys() & variables.keys() == {"OTEL_BSP_SCHEDULE_DELAY", "NO_PROXY"}
    assert (variables["OTEL_BSP_SCHEDULE_DELAY"], variables["no_proxy"]) == ("1", "intranet,127.0.0.1")
