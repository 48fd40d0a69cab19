"""OTLP/JSON to the Arrow form that `wire` gives protobuf.

Also read: base64 ids and enum names, as generic protobuf printers write them, and Tempo's export.
"""

import binascii
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from pydantic_core import from_json, to_json

from otel_cpt.errors import InputError
from otel_cpt.receiver.wire import Signal, message_class, parse_protobuf, request_field

Json = dict[str, Any]

_SCALARS: dict[str, Callable[[Any], object]] = {
    "stringValue": str.encode,
    "boolValue": lambda value: value,
    "intValue": int,
    "doubleValue": float,
}
_ENUMS = {"STATUS_CODE_ERROR": 2, "AGGREGATION_TEMPORALITY_DELTA": 1, "AGGREGATION_TEMPORALITY_CUMULATIVE": 2}
_LEVELS: dict[Signal, tuple[tuple[str, ...], tuple[str, ...], str]] = {
    "traces": (("resourceSpans", "batches"), ("scopeSpans", "instrumentationLibrarySpans"), "spans"),
    "metrics": (("resourceMetrics",), ("scopeMetrics",), "metrics"),
    "logs": (("resourceLogs",), ("scopeLogs",), "logRecords"),
}


def parse_json(signal: Signal, bodies: Sequence[bytes]) -> pa.Array:
    return parse_documents(signal, [load_json(body) for body in bodies])


def load_json(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from error


def signals_in(document: Any) -> list[Signal]:
    keys = document.keys() if isinstance(document, dict) else ()
    return [signal for signal, (names, _, _) in _LEVELS.items() if any(name in keys for name in names)]


def parse_documents(signal: Signal, documents: Iterable[Any]) -> pa.Array:
    try:
        requests = [_resources(signal, document) for document in documents]
        return pa.array(requests, request_field(signal).type) if requests else parse_protobuf(signal, [])
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, pa.ArrowException) as error:
        # The libraries' own messages quote the value, which could be a prompt.
        raise InputError(
            f"not an OTLP {signal} request in JSON: a field has the wrong type or is out of range "
            f"({type(error).__name__})"
        ) from error


def _resources(signal: Signal, document: Json) -> list[Json]:
    (outer, *_), (inner, *_), items = levels = _LEVELS[signal]
    if f"resource_{outer.removeprefix('resource').lower()}" in document:
        raise InputError(f"OTLP/JSON has lowerCamelCase keys, such as {outer}; these are snake_case")
    record = _RECORDS[signal]
    return [
        {
            "resource": _resource(sent.get("resource") or {}),
            inner: [
                {
                    "scope": _scope(scoped.get("scope") or scoped.get("instrumentationLibrary") or {}),
                    items: [record(item) for item in _list(scoped, (items,))],
                }
                for scoped in _list(sent, levels[1])
            ],
        }
        for sent in _list(document, levels[0])
    ]


def _list(holder: Json, names: tuple[str, ...]) -> list[Json]:
    found: object = next((holder[name] for name in names if holder.get(name) is not None), [])
    if not isinstance(found, list):
        raise InputError(f"not an OTLP request in JSON: {names[0]} must be an array")
    return found


def _resource(sent: Json) -> bytes:
    return bytes(message_class("Resource")(attributes=_attributes(sent)).SerializeToString())


def _scope(sent: Json) -> bytes:
    return InstrumentationScope(
        name=sent.get("name", ""), version=sent.get("version", "")
    ).SerializeToString()


def _attributes(holder: Json) -> list[bytes]:
    encoded = []
    for pair in holder.get("attributes") or ():
        for kind, value in (pair.get("value") or {}).items():
            if kind in _SCALARS and value is not None:
                encode = _encode if kind != "stringValue" or len(value) < 128 else _encode.__wrapped__
                encoded.append(encode(pair.get("key"), kind, value))
            elif kind in ("arrayValue", "kvlistValue"):
                # It only tells one record from another, so any encoding of it will do.
                encoded.append(_encode.__wrapped__(pair.get("key"), kind, to_json(value)))
    return encoded


@lru_cache(maxsize=4096, typed=True)
def _encode(key: str, kind: str, value: Any) -> bytes:
    attribute = message_class("Attribute")()
    attribute.key = (key or "").encode()
    setattr(attribute.value, kind, _SCALARS.get(kind, bytes)(value))
    encoded: bytes = attribute.SerializeToString()
    return encoded


def _id(text: str | None) -> bytes:
    """An id that cannot be read comes back too short, and only its record is rejected."""
    if not text:
        return b""
    try:
        return binascii.a2b_base64(text) if text.endswith("=") else bytes.fromhex(text)
    except ValueError:
        return b"?"


def _enum(value: str | int | None) -> int:
    return _ENUMS.get(value, int(value) if value.isdigit() else 0) if isinstance(value, str) else value or 0


def _span(span: Json) -> tuple[object, ...]:
    return (
        _id(span.get("traceId")),
        _id(span.get("spanId")),
        span.get("traceState") or "",
        _id(span.get("parentSpanId")),
        int(span.get("startTimeUnixNano") or 0),
        int(span.get("endTimeUnixNano") or 0),
        _attributes(span),
        int(span.get("droppedAttributesCount") or 0),
        [(int(event.get("timeUnixNano") or 0), "", _attributes(event)) for event in span.get("events") or ()],
        (_enum((span.get("status") or {}).get("code")),),
    )


def _log(record: Json) -> tuple[object, ...]:
    return (
        int(record.get("timeUnixNano") or 0),
        _attributes(record),
        _id(record.get("traceId")),
        _id(record.get("spanId")),
        int(record.get("observedTimeUnixNano") or 0),
        record.get("eventName") or "",
    )


def _metric(metric: Json) -> Json:
    found: Json = {"name": metric.get("name") or ""}
    for kind in ("sum", "histogram", "exponentialHistogram"):
        data = metric.get(kind) or {}
        points = [_point(point) for point in data.get("dataPoints") or ()]
        found[kind] = (points, _enum(data.get("aggregationTemporality")))
    return found


def _point(point: Json) -> Json:
    found: Json = {
        name: int(point.get(name) or 0) for name in ("startTimeUnixNano", "timeUnixNano", "count", "flags")
    }
    for name, number in (("asInt", int), ("asDouble", float), ("sum", float)):
        if point.get(name) is not None:
            found[name] = number(point[name])
    found["attributes"] = _attributes(point)
    return found


_RECORDS: dict[Signal, Callable[[Json], object]] = {"traces": _span, "metrics": _metric, "logs": _log}
