"""Agent-shaped OTLP traffic whose right totals are known.

A task has an agent span, then 2 to 8 model calls, each followed by a tool. Children come before
their root, and traces straddle requests, as they do from a batching exporter.
"""

import base64
import json
import random
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tests.support import key_values, resource_of, traces

MODEL = "claude-sonnet-5"
REQUESTS = {
    "traces": ExportTraceServiceRequest,
    "logs": ExportLogsServiceRequest,
    "metrics": ExportMetricsServiceRequest,
}
_SECOND = 10**9
_MARK = b"@@@@@@@@"
"""Stands in every id, so that one recording can be replayed as new traffic."""


@dataclass
class Traffic:
    signal: str
    bodies: list[bytes]
    records: int
    attempts: int
    spend: Decimal
    json: bool = False

    def replay(self, number: int) -> Iterator[bytes]:
        """The same traffic under other trace and task ids."""
        mark = b"%08x" % number
        for body in self.bodies:
            body = body.replace(_MARK, mark)
            yield body.replace(_MARK.hex().encode(), mark.hex().encode()) if self.json else body

    def as_json(self) -> "Traffic":
        def printed(body: bytes) -> bytes:
            document = json_format.MessageToDict(
                REQUESTS[self.signal].FromString(body), use_integers_for_enums=True
            )
            text = json.dumps(document, separators=(",", ":"))
            ids = r'("(?:traceId|spanId|parentSpanId)":")([^"]+)'
            return re.sub(ids, lambda m: m[1] + base64.b64decode(m[2]).hex(), text).encode()

        return Traffic(
            self.signal, list(map(printed, self.bodies)), self.records, self.attempts, self.spend, True
        )


class _Meter:
    """Draws usage, and adds up what it costs at $2, $0.20 and $10 a million."""

    def __init__(self, seed: int) -> None:
        self.random, self.spend = random.Random(seed), Decimal(0)

    def usage(self) -> tuple[int, int, int]:
        fresh, cached, output = (self.random.randint(1, most) for most in (4000, 30000, 1500))
        self.spend += Decimal(20 * fresh + 2 * cached + 100 * output) / 10**7
        return fresh, cached, output

    def id(self, digits: int) -> str:
        return self.random.randbytes(digits // 2).hex()


def _genai(meter: _Meter, prompt: str) -> dict:
    fresh, cached, output = meter.usage()
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": MODEL,
        "gen_ai.request.max_tokens": 4096,
        "gen_ai.request.temperature": 0.2,
        "gen_ai.response.model": MODEL,
        "gen_ai.response.id": f"msg_{meter.id(24)}",
        "gen_ai.usage.input_tokens": fresh + cached,
        "gen_ai.usage.output_tokens": output,
        "gen_ai.usage.cache_read.input_tokens": cached,
        "gen_ai.conversation.id": f"conversation-{meter.id(2)}",
        "server.address": "api.anthropic.com",
        "server.port": 443,
        "gen_ai.input.messages": prompt or None,
    }


def _openinference(meter: _Meter, prompt: str) -> dict:
    fresh, cached, output = meter.usage()
    usage = {
        "input_tokens": fresh,
        "output_tokens": output,
        "server_tool_use": None,
        "service_tier": "standard",
    }
    messages = {
        f"llm.input_messages.{turn}.message.{part}": text
        for turn in range(meter.random.randint(1, 4))
        for part, text in (("role", "user"), ("content", f"Where is order {meter.id(12)}?"))
    }
    return messages | {
        "openinference.span.kind": "LLM",
        "llm.provider": "anthropic",
        "llm.model_name": MODEL,
        "llm.invocation_parameters": '{"max_tokens": 4096}',
        "llm.token_count.prompt": fresh + cached,
        "llm.token_count.completion": output,
        "llm.token_count.total": fresh + cached + output,
        "llm.token_count.prompt_details.cache_read": cached,
        "input.value": prompt or f"Where is order {meter.id(12)}?",
        "output.mime_type": "application/json",
        "output.value": json.dumps(
            {"id": meter.id(24), "content": [{"text": "It ships today."}], "usage": usage}
        ),
    }


_DIALECTS: dict[str, tuple[Callable[[_Meter, str], dict], str, dict, dict, str]] = {
    "genai": (
        _genai,
        "opentelemetry.instrumentation.genai.anthropic",
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"},
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.type": "function"},
        "gen_ai.tool.name",
    ),
    "openinference": (
        _openinference,
        "openinference.instrumentation.anthropic",
        {"openinference.span.kind": "AGENT", "agent.name": "support"},
        {"openinference.span.kind": "TOOL", "input.value": '{"order": 1}', "output.value": "shipped"},
        "tool.name",
    ),
}


def spans(
    count: int,
    per_request: int = 512,
    dialect: str = "genai",
    prompt_bytes: int = 0,
    seed: int = 1,
    sdk: bool = False,
) -> Traffic:
    """With `sdk`, every span carries its task's labels, and spans come as they end: 600 traces at a time."""
    call, scope, agent_attributes, tool_attributes, tool_key = _DIALECTS[dialect]
    meter, made, tasks = _Meter(seed), [], 0
    now = time.time_ns() - 3600 * _SECOND

    def add(name: str, attributes: dict, parent: Span | None, start: int, seconds: float) -> Span:
        return Span(
            trace_id=parent.trace_id if parent else _MARK + meter.random.randbytes(8),
            span_id=meter.random.randbytes(8),
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=start,
            end_time_unix_nano=start + int(seconds * meter.random.uniform(0.9, 1) * _SECOND),
            attributes=key_values(stamp | attributes),
        )

    while len(made) < count:
        tasks, start = tasks + 1, now + tasks * _SECOND // 20 + meter.random.randrange(10**7)
        labels = {
            "cpt.task.id": f"ticket-{_MARK.decode()}-{tasks}",
            "cpt.task.type": meter.random.choice(["support", "refund"]),
            "cpt.config": meter.random.choice(["v1", "v2"]),
        }
        stamp, outcome = labels if sdk else {}, "pass" if meter.random.random() < 0.64 else "fail"
        root = add("task", labels | {"cpt.outcome": outcome}, None, start, 30)
        agent = add("invoke_agent support", agent_attributes, root, start, 25)
        for step in range(meter.random.randint(2, 8)):
            at, prompt = start + 2 * step * _SECOND + meter.random.randrange(10**7), meter.id(prompt_bytes)
            made.append(add(f"chat {MODEL}", call(meter, prompt), agent, at, 1))
            tool = {
                tool_key: meter.random.choice(["search", "lookup", "reply"]),
                "gen_ai.tool.call.id": meter.id(24),
            }
            made.append(add("execute_tool", tool_attributes | tool, agent, at + _SECOND, 0.5))
        made += [agent, root]
    if sdk:
        made.sort(key=lambda span: span.end_time_unix_nano)
    bodies = [traces(made[at : at + per_request], scope=scope) for at in range(0, len(made), per_request)]
    return Traffic("traces", bodies, len(made), tasks, meter.spend)


def log_events(count: int, seed: int = 1) -> Traffic:
    """Claude Code's: one session of 20 requests for each task."""
    meter, records, now = _Meter(seed), [], time.time_ns() - 3600 * _SECOND
    for index in range(count):
        fresh, cached, output = meter.usage()
        session = f"{_MARK.decode()}-{index // 20}"
        attributes = {
            "event.name": "api_request",
            "event.sequence": index,
            "cpt.task.id": f"issue-{session}",
            "session.id": session,
            "user.id": meter.id(32),
            "request_id": f"req_{meter.id(24)}",
            "model": MODEL,
            "input_tokens": fresh,
            "output_tokens": output,
            "cache_read_tokens": cached,
            "cache_creation_tokens": 0,
            "duration_ms": 900,
        }
        records.append({"time_unix_nano": now + index * 10**7, "attributes": key_values(attributes)})
    scope = {"name": "com.anthropic.claude_code.events"}
    groups = ({"scope": scope, "log_records": records[at : at + 512]} for at in range(0, count, 512))
    sent = (
        ExportLogsServiceRequest(resource_logs=[{"resource": resource_of({}), "scope_logs": [g]}])
        for g in groups
    )
    return Traffic(
        "logs", [request.SerializeToString() for request in sent], count, -(-count // 20), meter.spend
    )


def token_metrics(count: int, seed: int = 1) -> Traffic:
    """Cumulative counters, exported each minute by a process that serves 170 customers."""
    meter, bodies, start = _Meter(seed), [], time.time_ns() - 86400 * _SECOND
    names = [f"gen_ai.client.inference.usage.{n}_tokens" for n in ("input", "cache_read.input", "output")]
    totals = [[0, 0, 0] for _ in range(170)]
    for minute in range(1, count // 510 + 1):
        points: list[list[dict]] = [[], [], []]
        for customer, total in enumerate(totals):
            fresh, cached, output = meter.usage()
            labels = {
                "gen_ai.provider.name": "anthropic",
                "gen_ai.request.model": MODEL,
                "cpt.dim.customer": customer,
            }
            times = {"start_time_unix_nano": start, "time_unix_nano": start + minute * 60 * _SECOND}
            for index, more in enumerate((fresh + cached, cached, output)):
                total[index] += more
                points[index].append(times | {"as_int": total[index], "attributes": key_values(labels)})
        sums = [
            {"name": n, "sum": {"aggregation_temporality": 2, "data_points": p}}
            for n, p in zip(names, points, strict=True)
        ]
        sent = {
            "resource": resource_of({"service.instance.id": _MARK.decode()}),
            "scope_metrics": [{"metrics": sums}],
        }
        bodies.append(ExportMetricsServiceRequest(resource_metrics=[sent]).SerializeToString())
    return Traffic("metrics", bodies, len(bodies) * 510, 0, meter.spend)
