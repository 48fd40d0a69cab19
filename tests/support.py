"""Builders for OTLP requests, and ways to call the product."""

import contextlib
import io
import itertools
import json
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from otel_cpt.cli import main

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
T0 = 1_796_900_400
"""2026-12-10 11:00 UTC. The builders' times are seconds after it."""

_ids = itertools.count(1)


def public(name):
    """A file of other people's data, kept outside the repository."""
    path = ROOT.parent / "shared" / "public" / name
    if not path.exists():
        pytest.skip(f"../shared/public/{name} is absent")
    return path


@dataclass
class Result:
    code: int
    out: str
    err: str

    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Result(code, out.getvalue(), err.getvalue())


def nanos(seconds):
    return T0 * 10**9 + round(seconds * 10**9)


def key_values(attributes):
    fields = {bool: "bool_value", int: "int_value", float: "double_value", str: "string_value"}
    return [
        KeyValue(key=key, value=AnyValue(**{fields[type(value)]: value}))
        for key, value in attributes.items()
        if value is not None
    ]


def span(attributes=(), parent=None, at=0, seconds=1, failed=False):
    """A child of `parent`, or the root of a new trace."""
    return Span(
        trace_id=parent.trace_id if parent else next(_ids).to_bytes(16),
        span_id=next(_ids).to_bytes(8),
        parent_span_id=parent.span_id if parent else b"",
        name="span",
        start_time_unix_nano=nanos(at),
        end_time_unix_nano=nanos(at + seconds),
        attributes=key_values(dict(attributes)),
        status={"code": 2 if failed else 0},
    )


def chat(parent=None, attributes=(), *, tokens=(10_000, 1_000), model="claude-sonnet-5", **timing):
    """A model call, which costs $0.03 by default."""
    usage = (
        {"gen_ai.usage.input_tokens": tokens[0], "gen_ai.usage.output_tokens": tokens[1]} if tokens else {}
    )
    request = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "anthropic"}
    return span({**request, "gen_ai.request.model": model, **usage, **dict(attributes)}, parent, **timing)


def attempt(task, outcome=None, attributes=(), *, calls=1, at=0, seconds=10):
    """The spans of one trace: a task and its calls."""
    root = span({"cpt.task.id": task, "cpt.outcome": outcome, **dict(attributes)}, at=at, seconds=seconds)
    return [root, *(chat(root, at=at + index / calls, seconds=0.5 / calls) for index in range(calls))]


def log(attributes, at=0, within=None, event=""):
    return LogRecord(
        time_unix_nano=nanos(at),
        event_name=event,
        attributes=key_values(attributes),
        trace_id=within.trace_id if within else b"",
        span_id=within.span_id if within else b"",
    )


def resource_of(resource):
    return {"attributes": key_values({"service.name": "agent", **dict(resource)})}


def traces(spans, resource=(), scope="test"):
    """The body of an OTLP request."""
    sent = {"resource": resource_of(resource), "scope_spans": [{"scope": {"name": scope}, "spans": spans}]}
    return ExportTraceServiceRequest(resource_spans=[sent]).SerializeToString()


def logs(records, resource=(), scope="test"):
    scoped = {"scope": {"name": scope}, "log_records": records}
    sent = {"resource": resource_of(resource), "scope_logs": [scoped]}
    return ExportLogsServiceRequest(resource_logs=[sent]).SerializeToString()


def send(ledger, **bodies):
    """Store request bodies, named by signal: `send(ledger, traces=traces(spans))`."""
    from otel_cpt.receiver.decode import decode

    ledger.append([decode(signal, [body], ledger.rules()).observations for signal, body in bodies.items()])


def rows(ledger, sql):
    """A query's rows as tuples, with money as floats."""
    found = zip(*(column.to_pylist() for column in ledger.query(sql).columns), strict=True)
    return [tuple(float(value) if isinstance(value, Decimal) else value for value in row) for row in found]


def point(name, value, at, attributes=(), *, start=0, cumulative=True, count=None):
    """A metric with one data point: a sum, or with `count` a histogram."""
    labels = {
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "claude-sonnet-5",
        **dict(attributes),
    }
    data = {
        "start_time_unix_nano": nanos(start),
        "time_unix_nano": nanos(at),
        "attributes": key_values(labels),
    }
    data |= {"as_int": value} if count is None else {"sum": value, "count": count}
    series = {"aggregation_temporality": 2 if cumulative else 1, "data_points": [data]}
    return {"name": name, "sum" if count is None else "histogram": series}


def metrics(points, resource=(), scope="test"):
    sent = {
        "resource": resource_of(resource),
        "scope_metrics": [{"scope": {"name": scope}, "metrics": points}],
    }
    return ExportMetricsServiceRequest(resource_metrics=[sent]).SerializeToString()
