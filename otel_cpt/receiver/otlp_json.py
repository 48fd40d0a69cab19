"""OTLP/JSON to the Arrow form that `wire` gives protobuf.

Also read: base64 ids and enum names, as generic protobuf printers write them, and Tempo's export.
"""

import binascii
import re
from collections.abc import Iterable, Sequence

import msgspec
import pyarrow as pa
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope

from otel_cpt.errors import InputError
from otel_cpt.receiver import json_messages as otlp
from otel_cpt.receiver import limits
from otel_cpt.receiver.wire import Signal, message_class, request_field

Row = tuple[object, ...]
"""A message's fields, in the order in which `wire` declares them."""

_DECODER = msgspec.json.Decoder(otlp.Request, strict=False)
_ENUMS = {"STATUS_CODE_ERROR": 2, "AGGREGATION_TEMPORALITY_DELTA": 1, "AGGREGATION_TEMPORALITY_CUMULATIVE": 2}
_SNAKE_CASE = re.compile(rb'\s*\{\s*"resource_(spans|metrics|logs)"')
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


def parse_json(signal: Signal, bodies: Sequence[bytes]) -> pa.Array:
    requests = [load_json(body) for body in bodies]
    for request in requests:
        sources = sources_in(request)[signal] or ()
        scopes = [scoped for source in sources for scoped in _scopes(signal, source)]
        records = sum(len(scoped.spans or scoped.log_records or scoped.metrics or ()) for scoped in scopes)
        limits.RECORDS.check(len(sources) + len(scopes) + records)
    return parse_requests(signal, requests)


def load_json(body: bytes) -> otlp.Request:
    if _SNAKE_CASE.match(body):
        raise InputError("OTLP/JSON has lowerCamelCase keys, such as resourceSpans; these are snake_case")
    try:
        try:
            return _DECODER.decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # JavaScript cuts a long prompt between the halves of an emoji. That must not spoil its batch.
            mended = _ESCAPE.sub(lambda found: found[1] or rb"\ufffd", body)
            return _DECODER.decode(mended.decode(errors="replace"))
    except msgspec.ValidationError as error:
        raise InputError(f"not an OTLP request in JSON: {error}") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from error


def sources_in(request: otlp.Request) -> dict[Signal, list[otlp.Sourced] | None]:
    spans = request.batches if request.resource_spans is None else request.resource_spans
    return {"traces": spans, "metrics": request.resource_metrics, "logs": request.resource_logs}


def _scopes(signal: Signal, source: otlp.Sourced) -> list[otlp.Scoped]:
    if signal == "traces":
        return source.scope_spans or source.instrumentation_library_spans or []
    return (source.scope_logs if signal == "logs" else source.scope_metrics) or []


def parse_requests(signal: Signal, requests: Iterable[otlp.Request]) -> pa.Array:
    rows = _Rows(signal)
    try:
        sent = [[rows.source(source) for source in sources_in(request)[signal] or ()] for request in requests]
        return pa.array(sent, request_field(signal).type)
    except (ValueError, OverflowError, RecursionError, pa.ArrowException) as error:
        raise InputError(f"not an OTLP {signal} request in JSON: a number is out of range") from error


class _Encoded(dict[otlp.Attribute, bytes]):
    """Attributes as protobuf. Most repeat, so each distinct one is encoded once."""

    def __init__(self) -> None:
        # One message serves them all: making it would take as long as the rest.
        self._message = message_class("Attribute")()
        self._value = self._message.value

    def __missing__(self, attribute: otlp.Attribute) -> bytes:
        value, target = attribute.value or otlp.Value(), self._value
        self._message.key = (attribute.key or "").encode()
        if value.string_value is not None:
            target.stringValue = value.string_value.encode()
        elif value.int_value is not None:
            try:
                target.intValue = int(str(value.int_value).removesuffix(".0"))
            except ValueError:
                # JavaScript calls 1e21 an integer. As text it is read, or not, like any other.
                target.stringValue = str(value.int_value).encode()
        elif value.double_value is not None:
            target.doubleValue = value.double_value
        elif value.bool_value is not None:
            target.boolValue = value.bool_value
        elif nested := value.array_value or value.kvlist_value:
            # It only tells one record from another, so any encoding of it will do.
            target.arrayValue = msgspec.json.encode(nested)
        else:
            target.Clear()
        encoded: bytes = self._message.SerializeToString()
        self[attribute] = encoded
        return encoded


class _Rows:
    def __init__(self, signal: Signal) -> None:
        self._signal, self._encode = signal, _Encoded().__getitem__

    def source(self, source: otlp.Sourced) -> Row:
        attributes = self._attributes(source.resource or otlp.Attributed())
        limits.RESOURCE_ATTRIBUTES.check(len(attributes))
        resource = message_class("Resource")(attributes=attributes).SerializeToString()
        return resource, [self._scoped(scoped) for scoped in _scopes(self._signal, source)]

    def _scoped(self, scoped: otlp.Scoped) -> Row:
        scope = scoped.scope or scoped.instrumentation_library or otlp.Scope()
        encoded = InstrumentationScope(name=scope.name or "", version=scope.version or "").SerializeToString()
        if self._signal == "traces":
            return encoded, list(map(self._span, scoped.spans or ()))
        if self._signal == "logs":
            return encoded, list(map(self._log, scoped.log_records or ()))
        return encoded, list(map(self._metric, scoped.metrics or ()))

    def _attributes(self, holder: otlp.Attributed) -> list[bytes]:
        return list(map(self._encode, holder.attributes or ()))

    def _span(self, span: otlp.Span) -> Row:
        return (
            _id(span.trace_id),
            _id(span.span_id),
            span.trace_state or "",
            _id(span.parent_span_id),
            span.start_time_unix_nano or 0,
            span.end_time_unix_nano or 0,
            self._attributes(span),
            span.dropped_attributes_count or 0,
            [(event.time_unix_nano or 0, "", self._attributes(event)) for event in span.events]
            if span.events
            else (),
            (_enum(span.status.code) if span.status else 0,),
        )

    def _log(self, record: otlp.LogRecord) -> Row:
        return (
            record.time_unix_nano or 0,
            self._attributes(record),
            _id(record.trace_id),
            _id(record.span_id),
            record.observed_time_unix_nano or 0,
            record.event_name or "",
        )

    def _metric(self, metric: otlp.Metric) -> Row:
        kinds = (metric.sum, metric.histogram, metric.exponential_histogram)
        return metric.name or "", *(self._series(series or otlp.Series()) for series in kinds)

    def _series(self, series: otlp.Series) -> Row:
        points = [
            {
                "startTimeUnixNano": point.start_time_unix_nano or 0,
                "timeUnixNano": point.time_unix_nano or 0,
                "asInt": point.as_int,
                "asDouble": point.as_double,
                "count": point.count or 0,
                "sum": point.sum,
                "attributes": self._attributes(point),
                "flags": point.flags or 0,
            }
            for point in series.data_points or ()
        ]
        return points, _enum(series.aggregation_temporality)


def _id(text: str | None) -> bytes:
    """An id that cannot be read comes back too short, and only its record is rejected."""
    if not text:
        return b""
    try:
        return binascii.a2b_base64(text) if text[-1] == "=" else bytes.fromhex(text)
    except ValueError:
        return b"?"


def _enum(value: str | int | None) -> int:
    if isinstance(value, str):
        return int(value) if value in ("1", "2") else _ENUMS.get(value, 0)
    return value or 0
