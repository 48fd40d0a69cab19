"""OTLP exporters for spans and verdict events."""

import os
from collections.abc import Mapping
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_cpt.errors import UsageError
from otel_cpt.sdk.environment import QUEUE_SIZE

_CLASSES = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "logs": ("log_exporter", "OTLPLogExporter"),
}


def span_processor(endpoint: str | None, headers: Mapping[str, str] | None) -> BatchSpanProcessor:
    size = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else QUEUE_SIZE
    return BatchSpanProcessor(_exporter("traces", endpoint, headers), max_queue_size=size)


def logger_provider(
    endpoint: str | None, headers: Mapping[str, str] | None, resource: Resource | None
) -> LoggerProvider:
    size = None if "OTEL_BLRP_MAX_QUEUE_SIZE" in os.environ else QUEUE_SIZE
    provider = LoggerProvider(resource)
    provider.add_log_record_processor(
        BatchLogRecordProcessor(_exporter("logs", endpoint, headers), max_queue_size=size)
    )
    return provider


def check_endpoint(endpoint: str) -> None:
    try:
        parts = urlsplit(endpoint)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UsageError("endpoint must be a URL such as http://127.0.0.1:4318")


def _exporter(signal: str, endpoint: str | None, headers: Mapping[str, str] | None) -> Any:
    """With no endpoint, the exporter reads the standard variables and falls back to this machine."""
    transport = _transport(signal, endpoint)
    if endpoint and transport == "http":
        endpoint = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/{signal}"
    module, name = _CLASSES[signal]
    exporter = getattr(import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}"), name)
    return exporter(endpoint=endpoint, headers=dict(headers) if headers else None)


def _transport(signal: str, endpoint: str | None) -> str:
    def setting(name: str) -> str:
        specific = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}")
        return (specific or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()

    # An endpoint given in code is not the one that the variables describe, so its port speaks first.
    by_port = {"4317": "grpc", "4318": "http"}.get(
        (endpoint or setting("ENDPOINT")).rstrip("/").rpartition(":")[2]
    )
    by_setting = {"grpc": "grpc", "http/protobuf": "http", "http/json": "http"}.get(setting("PROTOCOL"))
    return (by_port or by_setting if endpoint else by_setting or by_port) or "http"
