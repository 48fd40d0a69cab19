import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from benchmarks.traffic import Traffic
from otel_cpt.config import Config
from otel_cpt.server import running
from tests.server.clients import export, post, request
from tests.support import DATA, attempt, chat, cli, rows, traces

JSON = {"Content-Type": "application/json"}


def report(server):
    return cli("report", "--data", server.store.directory, "--format", "json").json()


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_real_exporters(server, protocol):
    provider = TracerProvider()
    exporter = (
        GrpcExporter(server.grpc, insecure=True, compression=grpc.Compression.Gzip)
        if protocol == "grpc"
        else HttpExporter(f"http://{server.http}/v1/traces")
    )
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("agent")
    call = {pair.key: pair.value.string_value or pair.value.int_value for pair in chat().attributes}
    for outcome in ("fail", "pass"):
        with tracer.start_as_current_span("task", attributes={"cpt.task.id": "t", "cpt.outcome": outcome}):
            tracer.start_span("chat", attributes=call).end()
    provider.shutdown()
    group = report(server)["groups"][0]
    assert (group["attempts"], group["passed"], group["cpt"]) == (2, 1, pytest.approx(0.06))


@pytest.mark.parametrize(
    "folder", sorted((DATA / "captures").glob("otel-genai-[oa]*")), ids=lambda folder: folder.name
)
def test_captures_give_the_same_ledger_through_a_server(server, folder):
    files = sorted(folder.glob("[0-9]*"))
    for file in files:
        signal = file.name.split(".")[1]
        assert post(server.http, file.read_bytes(), signal).status == 200
        assert export(server.grpc, file.read_bytes(), signal) == b""
    expected = json.loads((folder / "expected.json").read_text())["recoverable"]
    totals = report(server)["totals"]
    assert totals["tokens"] == {name: expected[name] for name in totals["tokens"]}
    assert totals == cli("report", *files, "--format", "json").json()["totals"]


def test_json_gzip_chunked_and_empty_bodies(server):
    body = Traffic("traces", [traces(attempt("json", "pass"))], 0, 0, 0).as_json().bodies[0]
    packed = gzip.compress(body)
    reply = post(server.http, iter([packed[:9], packed[9:]]), headers=JSON | {"Content-Encoding": "gzip"})
    assert (reply.status, reply.headers["Content-Type"], reply.body) == (200, "application/json", b"{}")
    assert [post(server.http, b"", signal).status for signal in ("traces", "metrics", "logs")] == [200] * 3
    assert (post(server.http, b"{}", headers=JSON).status, export(server.grpc, b"")) == (200, b"")
    assert report(server)["groups"][0]["cpt"] == 0.03


def test_a_damaged_body_is_refused_with_its_cause_and_spoils_no_other_request(server):
    bodies = [b"\n\xff" if n % 4 == 0 else traces(attempt(f"t{n}")) for n in range(40)]
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda body: post(server.http, body), bodies))
    assert [reply.status for reply in replies] == [400, 200, 200, 200] * 10
    assert "not an OTLP traces request" in status_pb2.Status.FromString(replies[0].body).message
    assert report(server)["groups"][0]["attempts"] == 30
    assert "not valid JSON" in json.loads(post(server.http, b"{", headers=JSON).body)["message"]
    assert (
        post(server.http, gzip.compress(bodies[1])[:-9], headers={"Content-Encoding": "gzip"}).status == 400
    )
    assert post(server.http, b"", headers={"Content-Type": "text/plain"}).status == 415
    with pytest.raises(grpc.RpcError) as raised:
        export(server.grpc, bodies[0])
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_bad_record_is_a_partial_success(server):
    bad = chat()
    bad.trace_id = b""
    body = traces([bad, *attempt("t", "pass")])
    for reply in (post(server.http, body).body, export(server.grpc, body)):
        partial = ExportTraceServiceResponse.FromString(reply).partial_success
        assert (partial.rejected_spans, "trace id" in partial.error_message) == (1, True)
    assert report(server)["totals"]["spend"]["total"] == 0.03


def test_the_size_limit_holds_after_decompression(server):
    large = traces([chat(None, {"gen_ai.input.messages": "x" * 6 * 2**20})])
    assert (post(server.http, large).status, export(server.grpc, large)) == (200, b"")
    too_large = large * 11
    assert post(server.http, gzip.compress(too_large, 1), headers={"Content-Encoding": "gzip"}).status == 413
    assert post(server.http, b"", headers={"Content-Length": len(too_large)}).status == 413
    with pytest.raises(grpc.RpcError) as raised:
        export(server.grpc, too_large, compression=grpc.Compression.Gzip)
    assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def assert_told_to_retry(server, body):
    reply = post(server.http, body)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
    with pytest.raises(grpc.RpcError) as raised:
        export(server.grpc, body)
    assert raised.value.code() == grpc.StatusCode.UNAVAILABLE
    trailer = dict(raised.value.trailing_metadata())["google.rpc.retryinfo-bin"]
    assert error_details_pb2.RetryInfo.FromString(trailer).retry_delay.seconds == 1


def test_a_full_queue_is_retryable_and_nothing_is_acknowledged_before_its_commit(tmp_path):
    body = traces(attempt("t", "pass", {"padding": "x" * 600_000}))
    with (
        running(tmp_path, Config(server={"queue_mb": 1}), jobs=False) as server,
        ThreadPoolExecutor() as pool,
    ):
        holding, release = threading.Event(), threading.Event()

        def slow_import():
            holding.set()
            release.wait()
            yield from ()

        pool.submit(server.store.append, slow_import())
        holding.wait()
        first = pool.submit(post, server.http, body)
        while server.health.queued_bytes < len(body):
            assert request(server.http, "GET", "/healthz").status == 200
        try:
            assert_told_to_retry(server, body)
            assert not first.done()
        finally:
            release.set()
        assert first.result().status == 200
        assert rows(server.store, "SELECT count(*) FROM attempts") == [(1,)]


def test_commands_work_while_the_server_holds_the_store(server, tmp_path):
    data = ("--data", server.store.directory)
    (tmp_path / "traces.pb").write_bytes(traces(attempt("imported", "pass")))
    (tmp_path / "damaged.pb").write_bytes(traces(attempt("damaged"))[:-2])
    assert cli("import", tmp_path / "traces.pb", tmp_path / "damaged.pb", *data).code != 0
    assert cli("sql", "FROM attempts", *data, "--format", "json").json() == []
    assert cli("import", tmp_path / "traces.pb", *data).code == 0
    assert cli("rebuild", *data, "--format", "json").json()["after"]["spend"] == 0.03
    assert cli("report", *data, "--since", "2026-12-10", "--prices-at", "2026-12-01").code == 0
    assert cli("sql", "DROP TABLE parts", *data).code == 2
