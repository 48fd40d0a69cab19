"""OTLP protobuf to Arrow, through `ptars`. No other module knows about that library.

The messages are trimmed to the fields that are read and are not recursive, so nesting in the input
costs nothing. Text is declared as bytes: a prompt that is not valid UTF-8 must not spoil its batch.
Attributes, resources and scopes stay encoded at first, so that each distinct one is parsed once.
Field names are those of OTLP/JSON, so that both encodings give one schema.
"""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import ptars
import pyarrow as pa
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from otel_cpt.errors import InputError

Signal = Literal["traces", "metrics", "logs"]

# name=number:type, where `*` is repeated and `?` keeps absent apart from zero.
_POINT = "startTimeUnixNano=2:fixed64 timeUnixNano=3:fixed64"
_SCALARS = "stringValue=1:?bytes boolValue=2:?bool intValue=3:?int64 doubleValue=4:?double"
_MESSAGES = {
    # Arrays and maps stay encoded: they only tell one record from another.
    "Value": f"{_SCALARS} arrayValue=5:?bytes kvlistValue=6:?bytes",
    "Attribute": "key=1:bytes value=2:Value",
    "Scalar": _SCALARS,
    "ScalarAttribute": "key=1:bytes value=2:Scalar",
    "Resource": "attributes=1:*bytes",
    "Status": "code=3:int32",
    "Event": "timeUnixNano=1:fixed64 name=2:bytes attributes=3:*bytes",
    "Span": "traceId=1:bytes spanId=2:bytes traceState=3:bytes parentSpanId=4:bytes "
    "startTimeUnixNano=7:fixed64 endTimeUnixNano=8:fixed64 attributes=9:*bytes "
    "droppedAttributesCount=10:uint32 events=11:*Event status=15:Status",
    "ScopeSpans": "scope=1:bytes spans=2:*Span",
    "ResourceSpans": "resource=1:bytes scopeSpans=2:*ScopeSpans",
    "traces": "resourceSpans=1:*ResourceSpans",
    "LogRecord": "timeUnixNano=1:fixed64 attributes=6:*bytes traceId=9:bytes spanId=10:bytes "
    "observedTimeUnixNano=11:fixed64 eventName=12:bytes",
    "ScopeLogs": "scope=1:bytes logRecords=2:*LogRecord",
    "ResourceLogs": "resource=1:bytes scopeLogs=2:*ScopeLogs",
    "logs": "resourceLogs=1:*ResourceLogs",
    "NumberPoint": f"{_POINT} asDouble=4:?double asInt=6:?sfixed64 attributes=7:*bytes flags=8:uint32",
    "HistogramPoint": f"{_POINT} count=4:fixed64 sum=5:?double attributes=9:*bytes flags=10:uint32",
    "ExponentialPoint": f"{_POINT} count=4:fixed64 sum=5:?double attributes=1:*bytes flags=10:uint32",
    "Sum": "dataPoints=1:*NumberPoint aggregationTemporality=2:int32",
    "Histogram": "dataPoints=1:*HistogramPoint aggregationTemporality=2:int32",
    "Exponential": "dataPoints=1:*ExponentialPoint aggregationTemporality=2:int32",
    "Metric": "name=1:bytes sum=7:Sum histogram=9:Histogram exponentialHistogram=10:Exponential",
    "ScopeMetrics": "scope=1:bytes metrics=2:*Metric",
    "ResourceMetrics": "resource=1:bytes scopeMetrics=2:*ScopeMetrics",
    "metrics": "resourceMetrics=1:*ResourceMetrics",
    # The three signals nest alike.
    "ProbeRecord": "name=1:bytes start=7:fixed64 end=8:fixed64",
    "ProbeScope": "records=2:*ProbeRecord",
    "ProbeResource": "scopes=2:*ProbeScope",
    "Probe": "resources=1:*ProbeResource",
}


def parse_protobuf(signal: Signal, bodies: Sequence[bytes]) -> pa.Array:
    """For each request, its list of resources."""
    try:
        return _handler(signal).list_to_record_batch(list(bodies)).column(0)
    except ValueError as error:
        raise InputError(f"not an OTLP {signal} request in protobuf: {error}") from error


def parse_attributes(encoded: pa.Array) -> list[pa.Array]:
    """The keys and the scalar values of KeyValue messages."""
    try:
        columns: list[pa.Array] = _handler("ScalarAttribute").array_to_record_batch(encoded).columns
    except ValueError as error:
        raise InputError(f"an attribute is damaged: {error}") from error
    return columns


def signal_of(body: bytes) -> Signal:
    """Protobuf does not name its message, but only a span has these times, and only a metric such a name."""
    try:
        probe = message_class("Probe").FromString(body)
    except DecodeError as error:
        raise InputError(f"not an OTLP request in protobuf: {error}") from error
    records = [scope.records for sent in probe.resources for scope in sent.scopes]
    if any(record.start or record.end for record in itertools.chain(*records)):
        return "traces"
    return "metrics" if any(record.name for record in itertools.chain(*records)) else "logs"


@cache
def request_field(signal: Signal) -> pa.Field:
    """The name and type of what `parse_protobuf` returns."""
    return _handler(signal).schema().field(0)


@cache
def _handler(message: str) -> Any:
    return ptars.HandlerPool([_file()]).get_for_message(_file().message_types_by_name[message])


@cache
def message_class(name: str) -> Any:
    """One of the trimmed messages, as the protobuf library's class."""
    return message_factory.GetMessageClass(_file().message_types_by_name[name])


@cache
def _file() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="trimmed.proto", package="trimmed", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for declaration in fields.split():
            _declare(message, declaration)
    return descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())


def _declare(message: descriptor_pb2.DescriptorProto, declaration: str) -> None:
    name, number, marked = declaration.replace("=", ":").split(":")
    field, kind = message.field.add(name=name, number=int(number)), marked.lstrip("*?")
    field.label = field.LABEL_REPEATED if marked.startswith("*") else field.LABEL_OPTIONAL
    if kind in _MESSAGES:
        field.type, field.type_name = field.TYPE_MESSAGE, f".trimmed.{kind}"
    else:
        field.type = getattr(field, f"TYPE_{kind.upper()}")
    if marked.startswith("?"):
        if not message.oneof_decl:
            message.oneof_decl.add(name="value")
        field.oneof_index = 0
