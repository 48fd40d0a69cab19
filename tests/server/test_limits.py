"""Input past a stated limit is refused; input within it neither stalls nor corrupts the ledger."""

import gzip
import http.client
import json
import threading

import grpc
import pytest
from google.rpc import status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from otel_cpt.config import Config
from otel_cpt.errors import TooLargeError
from otel_cpt.receiver import limits
from otel_cpt.server import running, screening
from tests.operations.processes import until
from tests.server.clients import export, post
from tests.support import attempt, chat, cli, rows, span, traces

YEAR = 365 * 86400


def field(number, content):
    size, prefix = len(content), bytes([number << 3 | 2])
    while size > 127:
        prefix, size = prefix + bytes([size & 127 | 128]), size >> 7
    return prefix + bytes([size]) + content


def of_records(records):
    return field(1, field(2, records))


def copies(template, count, attribute=None):
    """Many like spans, without the cost of building each. `########` in the attribute is its number."""
    encoded = field(2, template.SerializeToString())
    parts = encoded.replace(template.span_id, b"########", 1) if attribute is None else encoded
    return b"".join(parts.replace(b"########", b"%08d" % number) for number in range(count))


def partial(reply):
    assert reply.status == 200
    return ExportTraceServiceResponse.FromString(reply.body).partial_success


@pytest.fixture(scope="module")
def refusing(tmp_path_factory):
    with running(tmp_path_factory.mktemp("limits"), jobs=False) as server:
        yield server
        assert rows(server.store, "SELECT count(*) FROM observations") == [(0,)]


def with_attributes(names):
    return lambda: traces([chat(None, dict.fromkeys(names, 1))])


TOO_MUCH = {
    "500,000 records": lambda: of_records(b"\x12\x00" * 30_000_000),
    "500,000 records, scopes and resources": lambda: b"\x0a\x00" * 30_000_000,
    "4,000,000 records, attributes": lambda: of_records(field(2, b"\x4a\x00" * 30_000_000)),
    "1,000 attributes on one resource": lambda: traces([chat()], {f"a{n}": 1 for n in range(1001)}),
    "1,000 labels or counts": with_attributes([f"tokens.{n}" for n in range(1001)]),
    "500 cpt.dim.* names": with_attributes([f"cpt.dim.d{n}" for n in range(501)]),
    "100,000 distinct attribute names": lambda: of_records(copies(span({"a########": 1}), 100_001, True)),
    "20,000 combinations of labels": lambda: of_records(
        copies(span({"cpt.config": "########"}), 20_001, True)
    ),
    "bytes of resource labels": lambda: traces(
        [span() for _ in range(1000)], {f"cpt.dim.d{n}": "x" * 1000 for n in range(90)}
    ),
    "bytes of resources": lambda: field(
        1,
        traces([], {"a": "x" * 2**20})[4:]
        + b"".join(field(2, field(1, field(1, b"%d" % n))) for n in range(99)),
    ),
}


@pytest.mark.parametrize("limit", TOO_MUCH)
def test_a_request_past_a_limit_is_refused_for_good(refusing, limit):
    reply = post(refusing.http, gzip.compress(TOO_MUCH[limit](), 1), headers={"Content-Encoding": "gzip"})
    assert reply.status == 413
    assert limit in status_pb2.Status.FromString(reply.body).message


def test_the_limits_hold_for_grpc_and_json(refusing):
    with pytest.raises(grpc.RpcError) as raised:
        export(refusing.grpc, of_records(b"\x12\x00" * 600_000))
    assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    for count, limit in ((600_000, "500,000 records"), (4_000_000, "4,000,000 records")):
        body = b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s{}]}]}]}' % (b"{}," * count)
        reply = post(refusing.http, body, headers={"Content-Type": "application/json"})
        assert (reply.status, limit in json.loads(reply.body)["message"]) == (413, True)
    deep = post(refusing.http, b'{"a":' * 10**5, headers={"Content-Type": "application/json"})
    assert (deep.status, b"recursion" in deep.body) == (400, True)


def test_text_that_looks_like_structure_is_not_counted():
    prompt = "\n\x12J" * 5_000_000
    limits.check("traces", traces([chat(None, {"prompt": prompt})]), json=False)
    limits.check("traces", json.dumps({"prompt": '{"[' * 3_000_000}).encode(), json=True)
    limits.check(
        "traces", of_records(b"\x12\x00" * (limits.RECORDS.most - 2)) + field(15, b"\x12" * 9), json=False
    )
    with pytest.raises(TooLargeError):
        limits.check("traces", of_records(b"\x92\x00\x00" * limits.RECORDS.most), json=False)


def test_a_service_with_ids_in_its_labels_shuts_out_only_its_own_new_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(screening, "SHAPES_A_DAY", 10)

    def call(stage, service="agent", **more):
        return traces([chat(None, {"cpt.stage": stage, **more})], {"service.name": service})

    with running(tmp_path, jobs=False) as server:
        found = partial(post(server.http, b"".join(call(f"step {n}") for n in range(10))))
        assert found.rejected_spans == 0
        found = partial(
            post(server.http, call("step 0") + call("step 10") + call("step 11") + call("new", "other"))
        )
        assert found.rejected_spans == 2
        assert "cpt.stage has the most values" in found.error_message
        many = {f"cpt.dim.d{n}": "x" for n in range(screening.DIMENSIONS_A_DAY + 1)}
        assert "cpt.dim.* names" in partial(post(server.http, call("new", "other", **many))).error_message
        assert rows(server.store, "SELECT count(*), (SELECT count(*) FROM shapes) FROM calls") == [(12, 11)]
        assert (server.health.accepted["traces"], server.health.rejected["traces"]) == (12, 3)


def test_stalled_senders_give_their_room_back(tmp_path):
    body, release = traces(attempt("t", "pass", {"padding": "x" * 600_000})), threading.Event()

    def nothing():
        release.wait()
        yield from ()

    config = Config(server={"queue_mb": 1, "receive_timeout_s": 3})
    with running(tmp_path, config, jobs=False) as server, grpc.insecure_channel(server.grpc) as channel:
        method = channel.stream_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        idle = [method.future(nothing(), timeout=60) for _ in range(6)]
        stalled = http.client.HTTPConnection(server.http, timeout=60)
        headers = {"Content-Type": "application/x-protobuf", "Content-Length": len(body)}
        stalled.request("POST", "/v1/traces", body[:-1], headers)
        try:
            reply = stalled.getresponse()
            assert (reply.status, b"took over 3 s to arrive" in reply.read()) == (503, True)
            assert {call.code() for call in idle} == {grpc.StatusCode.UNAVAILABLE}
        finally:
            release.set()
        stalled.close()
        stalled.request("POST", "/v1/traces", body[:-1], headers)
        stalled.close()
        until(lambda: post(server.http, body).status == 200)
        until(lambda: not server.health.queued_bytes)
        assert server.health.refused["slow"] == 7


def test_extreme_traces_neither_stall_nor_corrupt_the_ledger(tmp_path):
    wide, deep = (span({"cpt.task.id": name, "cpt.outcome": "pass"}) for name in ("wide", "deep"))
    chain = [deep]
    for number in range(10_000):
        link = Span(trace_id=deep.trace_id, span_id=b"%08d" % number, parent_span_id=chain[-1].span_id)
        link.start_time_unix_nano = deep.start_time_unix_nano
        chain.append(link)
    circle = attempt("circle", "pass", calls=3)
    circle[0].parent_span_id, circle[2].parent_span_id = circle[1].span_id, circle[2].span_id
    absurd = attempt("absurd", "pass")
    absurd += [chat(absurd[0], tokens=counts) for counts in ((2**63 - 1, 1), (-5, 1), (1e308, float("nan")))]
    clocks = [*attempt("past", "pass", at=-50 * YEAR), *attempt("future", "pass", at=200 * YEAR)]
    backwards = attempt("backwards", "pass", seconds=-YEAR)

    with running(tmp_path) as server:
        for body in (
            of_records(copies(chat(wide), 100_000)),
            traces([wide, *reversed(chain), chat(chain[-1])]),
            traces([*circle, *absurd, *clocks, *backwards]),
        ):
            assert partial(post(server.http, body)).rejected_spans == 0
        assert rows(server.store, "SELECT task_id, cost_usd, agent_cost_usd FROM attempts ORDER BY 1") == [
            ("absurd", None, 0.03),
            ("backwards", 0.03, 0.03),
            ("circle", 0.09, 0.09),
            ("deep", 0.03, 0.03),
            ("future", 0.03, 0.03),
            ("past", 0.03, 0.03),
            ("wide", 3000, 3000),
        ]
        assert (
            cli("report", "--data", tmp_path, "--format", "json").json()["totals"]["spend"]["total"]
            == 3000.24
        )
        assert cli("drift", "--data", tmp_path).code == 0
        assert not server.health.failing_jobs
