"""The fields of OTLP/JSON that are read. Null stands for a field's default, and unknown ones are ignored."""

from msgspec import Struct


class Message(Struct, rename="camel", frozen=True, gc=False):
    pass


class Value(Message, frozen=True):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | float | str | None = None
    double_value: float | None = None
    array_value: "Values | None" = None
    kvlist_value: "Pairs | None" = None


class Attribute(Message, frozen=True):
    key: str | None = None
    value: Value | None = None


class Values(Message, frozen=True):
    values: tuple[Value, ...] | None = None


class Pairs(Message, frozen=True):
    values: tuple[Attribute, ...] | None = None


class Attributed(Message, frozen=True):
    attributes: tuple[Attribute, ...] | None = None


class Event(Attributed, frozen=True):
    time_unix_nano: int | None = None


class Status(Message, frozen=True):
    code: int | str | None = None


class Span(Attributed, frozen=True):
    trace_id: str | None = None
    span_id: str | None = None
    trace_state: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    dropped_attributes_count: int | None = None
    events: list[Event] | None = None
    status: Status | None = None


class LogRecord(Event, frozen=True):
    observed_time_unix_nano: int | None = None
    trace_id: str | None = None
    span_id: str | None = None
    event_name: str | None = None


class Point(Event, frozen=True):
    start_time_unix_nano: int | None = None
    as_int: int | None = None
    as_double: float | None = None
    count: int | None = None
    sum: float | None = None
    flags: int | None = None


class Series(Message, frozen=True):
    data_points: list[Point] | None = None
    aggregation_temporality: int | str | None = None


class Metric(Message, frozen=True):
    name: str | None = None
    sum: Series | None = None
    histogram: Series | None = None
    exponential_histogram: Series | None = None


class Scope(Message, frozen=True):
    name: str | None = None
    version: str | None = None


class Scoped(Message, frozen=True):
    scope: Scope | None = None
    instrumentation_library: Scope | None = None
    spans: list[Span] | None = None
    metrics: list[Metric] | None = None
    log_records: list[LogRecord] | None = None


class Sourced(Message, frozen=True):
    resource: Attributed | None = None
    scope_spans: list[Scoped] | None = None
    instrumentation_library_spans: list[Scoped] | None = None
    scope_metrics: list[Scoped] | None = None
    scope_logs: list[Scoped] | None = None


class Request(Message, frozen=True):
    resource_spans: list[Sourced] | None = None
    batches: list[Sourced] | None = None
    """Tempo's name for `resource_spans`."""
    resource_metrics: list[Sourced] | None = None
    resource_logs: list[Sourced] | None = None
