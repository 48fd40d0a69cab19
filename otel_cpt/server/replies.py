"""OTLP's success messages."""

from collections.abc import Callable

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_cpt.receiver.records import Receipt
from otel_cpt.receiver.wire import Signal

_RESPONSES: dict[Signal, tuple[Callable[..., Message], str]] = {
    "traces": (ExportTraceServiceResponse, "rejected_spans"),
    "metrics": (ExportMetricsServiceResponse, "rejected_data_points"),
    "logs": (ExportLogsServiceResponse, "rejected_log_records"),
}


def success(signal: Signal, receipt: Receipt) -> Message:
    response, rejected = _RESPONSES[signal]
    if not receipt.problems:
        return response()
    return response(partial_success={rejected: receipt.rejected, "error_message": receipt.message})
