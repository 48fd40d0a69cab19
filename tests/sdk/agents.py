"""A real OpenTelemetry SDK to instrument, and the ledger that its output makes."""

import textwrap

from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_cpt
from tests.support import send

CALL = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.request.model": "claude-sonnet-5",
    "gen_ai.usage.input_tokens": 10_000,
    "gen_ai.usage.output_tokens": 1_000,
}
"""It costs $0.03."""

PRELUDE = f"""
import otel_cpt
from opentelemetry import trace

def chat():
    trace.get_tracer("client").start_span("chat", attributes={CALL!r}).end()
"""


def script(folder, body, name="agent.py"):
    """A program in which `chat()` is a model call on the global provider."""
    path = folder / name
    path.write_text(PRELUDE + textwrap.dedent(body))
    return path


class Telemetry:
    def __init__(self, **provider_options):
        self._spans, self._logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
        provider = TracerProvider(shutdown_on_exit=False, **provider_options)
        provider.add_span_processor(SimpleSpanProcessor(self._spans))
        loggers = LoggerProvider(provider.resource, shutdown_on_exit=False)
        loggers.add_log_record_processor(SimpleLogRecordProcessor(self._logs))
        otel_cpt.use(provider, loggers)
        self.tracer = provider.get_tracer("client")

    def chat(self, context=None, attributes=()):
        """Make a model call, and return the labels that it was given."""
        span = self.tracer.start_span("chat", context, attributes={**CALL, **dict(attributes)})
        span.end()
        return {key: value for key, value in getattr(span, "attributes", {}).items() if key not in CALL}

    @property
    def spans(self):
        return self._spans.get_finished_spans()

    def verdicts(self):
        said = [span.attributes for span in self.spans if span.name == "cpt.verdict"]
        return [(one.get("cpt.task.id"), one["cpt.outcome"], one["cpt.graded_by"]) for one in said]

    def bodies(self, keep=lambda span: True):
        return {
            "traces": encode_spans(list(filter(keep, self.spans))).SerializeToString(),
            "logs": encode_logs(self._logs.get_finished_logs()).SerializeToString(),
        }

    def attempts(self, columns, signals=("traces", "logs"), keep=lambda span: True):
        from otel_cpt.store import temporary_ledger

        with temporary_ledger() as ledger:
            send(ledger, **{signal: self.bodies(keep)[signal] for signal in signals})
            rows = ledger.query(f"SELECT {columns} FROM attempts ORDER BY task_id, started_at")
        return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))
